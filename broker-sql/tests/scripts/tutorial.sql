/* A request and a reply, in the manner of a step-by-step lesson. /* Comments nest. */
GO */
:setvar Db "Lessons"
USE master;
GO
IF EXISTS (SELECT * FROM sys.databases WHERE name = N'$(Db)')
    DROP DATABASE [$(Db)];
GO
CREATE DATABASE [$(Db)] ON PRIMARY (NAME = N'data', FILENAME = N'C:\data.mdf', SIZE = 8192KB)
GO
ALTER DATABASE $(Db) SET ENABLE_BROKER WITH ROLLBACK IMMEDIATE;
ALTER DATABASE $(Db) SET TRUSTWORTHY ON
ALTER AUTHORIZATION ON DATABASE::$(Db) TO sa
GO
USE $(Db);
CREATE MASTER KEY ENCRYPTION BY PASSWORD = N'unused';
CREATE USER Clerk WITHOUT LOGIN
CREATE MESSAGE TYPE [//Lessons/Request] AUTHORIZATION dbo VALIDATION = WELL_FORMED_XML;
CREATE MESSAGE TYPE [//Lessons/Reply] VALIDATION = WELL_FORMED_XML;
CREATE CONTRACT [//Lessons/Contract] ([//Lessons/Request] SENT BY INITIATOR, [//Lessons/Reply] SENT BY TARGET);
CREATE QUEUE dbo.TargetQueue WITH STATUS = ON, RETENTION = OFF ON [PRIMARY];
CREATE SERVICE [//Lessons/Target] ON QUEUE [dbo].[TargetQueue] ([//Lessons/Contract]);
CREATE QUEUE InitiatorQueue;
CREATE SERVICE [//Lessons/Initiator] ON QUEUE InitiatorQueue;
GRANT SELECT, RECEIVE ON TargetQueue TO Clerk
GO

DECLARE @Handle UNIQUEIDENTIFIER;
DECLARE @Request NVARCHAR(100);
BEGIN TRANSACTION;
BEGIN DIALOG @Handle
     FROM SERVICE [//Lessons/Initiator]
     TO SERVICE N'//Lessons/Target'
     ON CONTRACT [//Lessons/Contract]
     WITH ENCRYPTION = OFF;
SELECT @Request = N'<Ask>Größe?</Ask>';
SEND ON CONVERSATION @Handle MESSAGE TYPE [//Lessons/Request] (@Request);
SELECT state_desc, far_service FROM sys.conversation_endpoints WHERE conversation_handle = @Handle; --> CONVERSING | //Lessons/Target
COMMIT TRANSACTION;
GO

SELECT status, message_sequence_number, service_name, validation, CAST(message_body AS XML)
FROM Lessons.dbo.TargetQueue WITH (NOLOCK); --> 1 | 0 | //Lessons/Target | X  | <Ask>Größe?</Ask>
DECLARE @Handle UNIQUEIDENTIFIER, @Body NVARCHAR(100), @Type sysname;
BEGIN TRANSACTION;
WAITFOR
( RECEIVE TOP(1) @Handle = conversation_handle, @Body = message_body, @Type = message_type_name
  FROM TargetQueue
), TIMEOUT 1000;
SELECT @Body AS Received, @@ROWCOUNT; --> <Ask>Größe?</Ask> | 1
IF @Type = N'//Lessons/Request'
BEGIN
     SEND ON CONVERSATION @Handle MESSAGE TYPE [//Lessons/Reply] (N'<Answer>42</Answer>');
     END CONVERSATION @Handle;
END
COMMIT TRANSACTION;
GO

DECLARE @Handle UNIQUEIDENTIFIER, @Body XML;
RECEIVE TOP(1) @Handle = conversation_handle, @Body = message_body FROM InitiatorQueue;
PRINT @Body.value('(/Answer)[1]', 'int') + 1; --> 43
RECEIVE message_type_name, message_body FROM InitiatorQueue; --> http://schemas.microsoft.com/SQL/ServiceBroker/EndDialog | NULL
END CONVERSATION @Handle;
SELECT COUNT(*) FROM sys.conversation_endpoints; --> 0
GO

IF EXISTS (SELECT * FROM sys.services WHERE name = N'//Lessons/Target') DROP SERVICE [//Lessons/Target];
IF OBJECT_ID('dbo.TargetQueue', 'SQ') IS NOT NULL DROP QUEUE TargetQueue;
SELECT q.name, s.name FROM sys.service_queues q JOIN sys.services AS s ON s.service_queue_id = q.object_id
WHERE q.is_ms_shipped = 0 --> InitiatorQueue | //Lessons/Initiator
DROP DATABASE Lessons --> error 3702
USE master
DROP DATABASE IF EXISTS Lessons, Missing
SELECT name FROM sys.databases ORDER BY name
--> main
--> master
--> msdb
--> tempdb
