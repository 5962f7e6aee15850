CREATE TABLE sales.Stock (Sku varchar(10), Bin int, Count int NOT NULL DEFAULT 0 CHECK (Count >= 0),
                          Label nvarchar(20) UNIQUE, PRIMARY KEY (Sku, Bin));
INSERT sales.Stock (Sku, Bin, Label) VALUES ('tea', 1, 'x'), ('tea', 2, 'y'), ('pot', 1, DEFAULT);
INSERT sales.Stock (Sku, Bin, Label) VALUES ('TEA ', 1, 'z'); --> error 2627
INSERT sales.Stock (Sku, Bin, Label) VALUES ('cup', 1, 'X'); --> error 2627
UPDATE sales.Stock SET Count -= 1; --> error 547
UPDATE sales.Stock SET Bin = Bin + 1, Count = Bin * 10 WHERE Sku = 'Tea';
SELECT * FROM sales.Stock WHERE Bin = '3' AND Sku = 'TEA'; --> tea | 3 | 20 | y
DECLARE @in TABLE (Id int IDENTITY, Sku varchar(10), Added int);
INSERT @in SELECT 'pot', 5 UNION ALL SELECT 'cup', 6;
UPDATE s SET s.Count = s.Count + i.Added FROM sales.Stock s JOIN @in i ON i.Sku = s.Sku;
DELETE FROM sales.Stock WHERE Count = (SELECT MAX(Count) FROM sales.Stock);
SELECT Sku, Count INTO #copy FROM sales.Stock;
BEGIN TRAN; DELETE TOP (1) #copy; DELETE @in WHERE Id = 1; ROLLBACK;
SELECT (SELECT SUM(Count) FROM #copy), (SELECT COUNT(*) FROM @in); --> 15 | 1
GO
CREATE TABLE Log (Id int IDENTITY PRIMARY KEY, Note varchar(10));
CREATE INDEX ByNote ON Log (Note);
BEGIN TRAN; INSERT Log DEFAULT VALUES; ROLLBACK;
INSERT Log VALUES ('kept'); PRINT @@IDENTITY; --> 2
SET IDENTITY_INSERT Log ON; INSERT Log (Id) VALUES (10); SET IDENTITY_INSERT Log OFF;
INSERT Log VALUES ('next'); PRINT SCOPE_IDENTITY(); --> 11
TRUNCATE TABLE Log; INSERT Log VALUES ('anew'); SELECT * FROM Log; --> 1 | anew
CREATE DATABASE archive;
GO
CREATE TABLE archive.dbo.Log (Id int PRIMARY KEY); INSERT archive.dbo.Log VALUES (1), (2);
DELETE archive.dbo.Log FROM Log AS live JOIN archive.dbo.Log AS old ON old.Id = live.Id;
SELECT (SELECT COUNT(*) FROM Log), (SELECT COUNT(*) FROM archive.dbo.Log); --> 1 | 1
GO
DELETE main.dbo.Log FROM Log WHERE Id = 7; --> error 8154
GO
DELETE Log FROM archive.dbo.Log JOIN Log AS live ON live.Id < Log.Id;
SELECT (SELECT COUNT(*) FROM Log), (SELECT COUNT(*) FROM archive.dbo.Log); --> 0 | 1
GO
DECLARE @last varchar(10); UPDATE Log SET @last = Note = 'again'; --> error 40517
GO
ALTER AUTHORIZATION ON DATABASE::archive TO sa
DROP TABLE Log
SELECT * FROM Log --> error 208
