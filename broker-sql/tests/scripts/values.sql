SELECT 7 / 2, -7 % 3, 7 / 2.0, 1.0 / 3, 0.1 + 0.2, 5 & 3, '5' + 1, '5' + '1' --> 3 | -1 | 3.500000 | 0.333333 | 0.3 | 1 | 6 | 51
SELECT 2147483647 + 1 --> error 8115
SELECT CAST(2.999 AS int), CAST(2.995 AS numeric(5, 2)), CAST('true' AS bit), CAST(1e7 AS varchar), CAST(123 AS varchar(2)) --> 2 | 3.00 | 1 | 1e+007 | *
SELECT CAST(256 AS tinyint) --> error 8115
SELECT TRY_CAST('x' AS int), TRY_CONVERT(date, '2030-02-30'), CAST(258 AS varbinary(4)), CAST(N'ab' AS varbinary), CONVERT(varchar, 0xAB, 1) --> NULL | NULL | 0x00000102 | 0x61006200 | 0xAB
DECLARE @fixed char(4) = 'ab', @one varchar = 'xyz', @id uniqueidentifier = '6f9619ff-8b86-d011-b42d-00c04fc964ff'
SELECT '[' + @fixed + ']', @one, LEN(@fixed), DATALENGTH(N'ab'), IIF(@fixed = 'AB', 'same', 'not'), CAST(@id AS char(36)) --> [ab  ] | x | 2 | 4 | same | 6F9619FF-8B86-D011-B42D-00C04FC964FF
SELECT SUBSTRING('dialog', 0, 3), LEFT('dialog', 2), RIGHT('dialog', 9), CHARINDEX('L', 'dialog'), PATINDEX('%[0-9]%', 'ab1'), STUFF('abc', 2, 1, 'XY') --> di | di | dialog | 4 | 3 | aXYc
SELECT REPLACE('Banana', 'AN', '-'), QUOTENAME('a]b'), CONCAT('a', NULL, 1), 'a' + NULL, COALESCE(NULL, NULLIF(1, 1), 2), UPPER(LTRIM(' é')), STR(2.5, 4) --> B--a | [a]]b] | a1 | NULL | 2 | É |    3
SELECT ROUND(1234.567, -2), ROUND(2.5, 0), FLOOR(-1.5), CEILING(1.2), ABS(-3), POWER(2, 10) --> 1200.000 | 3.0 | -2 | 2 | 3 | 1024
DECLARE @t datetime = '2030-01-31T23:59:58.999', @fine datetime2(3) = '2030-01-31 08:05'
SELECT CONVERT(varchar, @t, 121), CONVERT(char(8), @t, 112), CAST(@fine AS time(0)), CAST(@fine AS varchar(30)) --> 2030-01-31 23:59:59.000 | 20300131 | 08:05:00 | 2030-01-31 08:05:00.000
PRINT @t --> Jan 31 2030 11:59PM
SELECT CAST(DATEADD(month, 1, @t) AS date), DATEDIFF(day, @t, '2/1/2030'), DATEPART(dw, @t), DATENAME(month, @t), YEAR(@t + 365) --> 2030-02-28 | 1 | 5 | January | 2031
SELECT CASE 2 WHEN 1 THEN 'one' WHEN 2 THEN 'two' END, CASE WHEN NULL = NULL THEN 'yes' ELSE 'unknown' END --> two | unknown
WAITFOR DELAY '00:00:00.010'
SELECT CONVERT(date, '01/02/24', 1), CONVERT(date, '01/02/50', 3), CONVERT(date, '05.01.02', 2), CAST('241112' AS date), CAST('0024-01-02' AS date) --> 2024-01-02 | 1950-02-01 | 2005-01-02 | 2024-11-12 | 0024-01-02
SELECT LEN(0x01020304), RIGHT(0x01020304, 2), RIGHT('ab ', 2) + '.' --> 4 | 0x0304 | b .
SET ANSI_NULLS, CONCAT_NULL_YIELDS_NULL ON SET LANGUAGE N'us_english'
GO
SET ANSI_NULLS OFF --> error 40517
GO
SET LANGUAGE German --> error 40517
GO
SET TRANSACTION ISOLATION LEVEL SNAPSHOT --> error 40517
GO
CREATE DATABASE exact COLLATE Latin1_General_CS_AS --> error 40517
GO
CREATE TABLE exact (word varchar(9) COLLATE Latin1_General_BIN2) --> error 40517
