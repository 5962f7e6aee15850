-- An order goes into a table, becomes XML, and is sent by a service to itself.
SET ANSI_NULLS ON
GO
SET QUOTED_IDENTIFIER ON
GO
CREATE TABLE [dbo].[Orders](
	[ID] [int] IDENTITY(100,5) NOT NULL,
	[Placed] [date] NULL,
	[Product] [nvarchar](50) NOT NULL,
	[Quantity] [numeric](9, 2) NULL,
	[Price] [numeric](9, 2) NULL,
 CONSTRAINT [PK_Orders] PRIMARY KEY CLUSTERED ([ID] ASC) WITH (PAD_INDEX = OFF, ALLOW_ROW_LOCKS = ON) ON [PRIMARY]
) ON [PRIMARY]
GO
CREATE MESSAGE TYPE OrderPlaced
CREATE CONTRACT Ordering (OrderPlaced SENT BY ANY)
CREATE QUEUE OrderQueue WITH STATUS = ON, RETENTION = OFF
CREATE SERVICE OrderService AUTHORIZATION dbo ON QUEUE OrderQueue (Ordering)
GO
CREATE PROCEDURE usp_PlaceOrder (@Placed DATE, @Product VARCHAR(50), @Quantity NUMERIC(9,2), @Price NUMERIC(9,2) = 1)
AS
BEGIN
  SET NOCOUNT ON
  DECLARE @xml XML
  CREATE TABLE #Message (ID INT PRIMARY KEY, Placed DATE, Product VARCHAR(50), Quantity NUMERIC(9,2), Price NUMERIC(9,2))
  INSERT INTO Orders (Placed, Product, Quantity, Price) VALUES (@Placed, @Product, @Quantity, @Price)
  INSERT INTO #Message VALUES (SCOPE_IDENTITY(), @Placed, @Product, @Quantity, @Price)
  SELECT @xml = (SELECT * FROM #Message FOR XML PATH('Order'), TYPE);
  DECLARE @h UNIQUEIDENTIFIER;
  BEGIN DIALOG CONVERSATION @h FROM SERVICE OrderService TO SERVICE 'OrderService' ON CONTRACT Ordering WITH ENCRYPTION = OFF;
  SEND ON CONVERSATION @h MESSAGE TYPE OrderPlaced(@xml);
END
GO
usp_PlaceOrder '2030-02-28', 'Tea & <cake>', 3, 10.255
GO
EXEC dbo.usp_PlaceOrder @Product = 'Pot', @Placed = '20300301', @Quantity = 1
GO
DECLARE @h UNIQUEIDENTIFIER, @m XML;
WAITFOR (RECEIVE TOP(1) @h = conversation_handle, @m = CAST(message_body AS XML) FROM dbo.OrderQueue), TIMEOUT 1000
SELECT CAST(CAST(@m.query('/Order/ID/text()') AS NVARCHAR(MAX)) AS INT) AS ID,
       CAST(CAST(@m.query('/Order/Placed/text()') AS NVARCHAR(MAX)) AS DATE),
       @m.value('(/Order/Product)[1]', 'varchar(50)'),
       Total = CAST(CAST(@m.query('/Order/Quantity/text()') AS NVARCHAR(MAX)) AS NUMERIC(9,2))
             * CAST(CAST(@m.query('/Order/Price/text()') AS NVARCHAR(MAX)) AS NUMERIC(9,2))
GO 2
--> 100 | 2030-02-28 | Tea & <cake> | 30.7800
--> 105 | 2030-03-01 | Pot | 1.0000
PRINT ISNULL(OBJECT_ID('tempdb..#Message'), 0) --> 0
