DECLARE @x xml = N'<?xml version="1.0" encoding="utf-16"?>
<order id="7"> <line sku="tea" n="2">first</line> <line sku="it''s" n="3"/> </order><note>a &amp; b</note>', @sku varchar(9) = 'it''s'
SELECT @x.value('(/order/@id)[1]', 'int'), @x.value('count(//line)', 'int'), @x.value('(/note/text())[1]', 'varchar(9)'), @x.value('(/none)[1]', 'int') --> 7 | 2 | a & b | NULL
SELECT @x.query('/order/line[1]'), @x.exist('//line[@n > 2]'), @x.exist('/line') --> <line sku="tea" n="2">first</line> | 1 | 0
SELECT @x.value('data(//line[@sku = sql:variable("@sku")]/@n)[1]', 'int') --> 3
SELECT o.x.value('@id', 'int'), l.x.value('@sku', 'varchar(9)'), l.x.value('.', 'varchar(9)') + '.'
FROM @x.nodes('/order') o(x) CROSS APPLY o.x.nodes('line') AS l(x)
--> 7 | tea | first.
--> 7 | it's | .
SET @x = '<a xmlns="urn:one" xmlns:t="urn:two"><t:b>1</t:b><b>2</b></a>';
WITH XMLNAMESPACES ('urn:two' AS two, DEFAULT 'urn:one')
SELECT @x.value('(/a/two:b)[1]', 'int'), @x.value('(/a/b)[1]', 'int'), @x.value('sum(/*:a/*:b)', 'int') --> 1 | 2 | 3
SELECT @x.exist('/a') --> 0

DECLARE @t TABLE (id int, name nvarchar(9), city nvarchar(9), picture varbinary(9))
INSERT @t VALUES (1, 'a<b', 'Oslo', 0x01), (2, '"c"', NULL, NULL)
SELECT id AS '@id', name AS 'who/@name', city AS 'who/city', picture FROM @t FOR XML PATH('p'), ROOT('all'), TYPE
--> <all><p id="1"><who name="a&lt;b"><city>Oslo</city></who><picture>AQ==</picture></p><p id="2"><who name="&quot;c&quot;"/></p></all>
SELECT id, city AS [home town] FROM @t FOR XML RAW --> <row id="1" home_x0020_town="Oslo"/><row id="2"/>
SELECT TOP 1 id FROM @t person FOR XML AUTO, ELEMENTS --> <person><id>1</id></person>
SELECT one.id, other.id FROM @t one, @t other WHERE one.id = 1 FOR XML AUTO --> <one id="1"><other id="1"/><other id="2"/></one>
SELECT STUFF((SELECT ',' + CAST(id AS varchar) FROM @t FOR XML PATH('')), 1, 1, '') --> 1,2
SELECT 1 AS n, (SELECT id FROM @t FOR XML RAW('r'), TYPE) AS rows FOR XML PATH --> <row><n>1</n><rows><r id="1"/><r id="2"/></rows></row>
SET @x = '<a>' --> error 9400
