CREATE QUEUE Events;
CREATE SERVICE Auditor ON QUEUE Events ([http://schemas.microsoft.com/SQL/Notifications/PostEventNotification]);
CREATE EVENT NOTIFICATION Watch ON DATABASE FOR CREATE_TABLE, DDL_QUEUE_EVENTS TO SERVICE 'Auditor', 'current database';
GO
CREATE TABLE Accounts (Id int PRIMARY KEY, Balance money NOT NULL DEFAULT (0));
BEGIN TRAN; CREATE QUEUE NeverWas; ROLLBACK;
CREATE QUEUE Changes;
CREATE SERVICE Ledger ON QUEUE Changes ([DEFAULT]);
SELECT e.x.value('(/EVENT_INSTANCE/EventType)[1]', 'sysname'), e.x.value('(//CommandText)[1]', 'nvarchar(max)')
FROM (SELECT CONVERT(xml, message_body) AS x FROM Events) e;
--> CREATE_TABLE | CREATE TABLE Accounts (Id int PRIMARY KEY, Balance money NOT NULL DEFAULT (0))
--> CREATE_QUEUE | CREATE QUEUE Changes
DROP EVENT NOTIFICATION Watch ON DATABASE;
GO
CREATE TRIGGER trgAccounts ON dbo.Accounts AFTER INSERT, UPDATE AS
BEGIN
    IF @@ROWCOUNT = 0 RETURN;
    IF EXISTS (SELECT 1 FROM inserted WHERE Balance < 0)
    BEGIN
        RAISERROR('overdrawn', 16, 1); ROLLBACK; RETURN;
    END
    DECLARE @h uniqueidentifier, @body xml =
        (SELECT i.Id AS [@id], d.Balance AS [was], i.Balance AS [now]
         FROM inserted i LEFT JOIN deleted d ON d.Id = i.Id FOR XML PATH('row'), ROOT('change'));
    BEGIN DIALOG @h FROM SERVICE Ledger TO SERVICE 'Ledger';
    SEND ON CONVERSATION @h (@body);
END
GO
INSERT Accounts (Id) VALUES (1);
UPDATE Accounts SET Balance = Balance + 2.5;
PRINT @@ROWCOUNT; --> 1
UPDATE Accounts SET Balance = -1;
--> error 50000
--> error 3609
PRINT 'never';
GO
SELECT CAST(message_body AS xml) FROM Changes;
--> <change><row id="1"><now>0.0000</now></row></change>
--> <change><row id="1"><was>0.0000</was><now>2.5000</now></row></change>
SELECT Balance, @@TRANCOUNT FROM Accounts; --> 2.5000 | 0
DROP TABLE Accounts;
SELECT COUNT(*) FROM sys.objects WHERE type IN ('U', 'TR'); --> 0
