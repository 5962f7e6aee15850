CREATE OR ALTER PROCEDURE dbo.Factorial @n int, @result bigint = NULL OUTPUT
WITH EXECUTE AS OWNER
AS
IF @n <= 1 BEGIN SET @result = 1 RETURN 1 END
DECLARE @less int = @n - 1, @depth int
EXEC @depth = Factorial @less, @result OUT
SELECT @result *= @n
RETURN @depth + 1
GO
DECLARE @r bigint, @calls int, @name sysname = N'dbo.Factorial'
EXECUTE @calls = @name @n = 20, @result = @r OUTPUT
SELECT @r, @calls --> 2432902008176640000 | 20
EXEC Factorial --> error 201
EXEC Factorial @m = 1 --> error 8145
EXEC Nothing --> error 2812
EXEC sp_executesql N'SELECT @out = LEN(@text)', N'@text nvarchar(50), @out bigint OUTPUT', @text = N'''; DROP', @out = @r OUTPUT
PRINT @r --> 7
EXEC Factorial 40 --> error 217
GO
CREATE PROC Factorial AS RETURN --> error 2714
GO
ALTER PROC Factorial AS
CREATE TABLE #own (n int)
INSERT #shared VALUES (@@NESTLEVEL)
PRINT OBJECT_NAME(@@PROCID)
PRINT 1 / 0
GO
CREATE TABLE #shared (n int)
BEGIN TRY EXEC Factorial END TRY --> Factorial
BEGIN CATCH SELECT ERROR_PROCEDURE(), ERROR_LINE(), n FROM #shared END CATCH --> Factorial | 5 | 1
DROP PROCEDURE IF EXISTS Factorial, Nothing
PRINT CASE WHEN OBJECT_ID('Factorial') IS NULL THEN 'gone' END --> gone
