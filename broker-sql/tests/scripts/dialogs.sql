create xml schema collection dbo.Shapes as N'<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:element name="n" type="xs:int"/></xs:schema>'
go
create message type Number validation = valid_xml with schema collection Shapes
create contract Counting (Number sent by initiator)
create queue A with poison_message_handling (status = on) create queue B with retention = on
create service A on queue A create service B on queue B (Counting)
alter service B (add contract [DEFAULT])
create broker priority Urgent for conversation set (contract_name = Counting, local_service_name = any, priority_level = 9)
create route Far with service_name = 'Far', address = 'TCP://127.0.0.1:4022'
create queue a --> error 2714
drop queue A --> error 3716
drop service Nobody --> error 15151
go
declare @one uniqueidentifier, @two uniqueidentifier, @g uniqueidentifier = newid(), @h uniqueidentifier, @service sysname = 'A'
send on conversation @one --> error 8418
begin dialog @one from service @service to service 'B' with related_conversation_group = @g, lifetime = 3600
begin dialog @two from service A to service 'B', 'current database' on contract Counting with related_conversation = @one
select count(*) from sys.conversation_endpoints where conversation_group_id = @g --> 2
send on conversation @one message type Number ('<n>1</n>') --> error 8431
send on conversation @one (null) --> error 8433
send on conversation @one ('plain')
send on conversation @two message type Number ('<n>1</n>')
receive priority, cast(message_body as varchar(max)) from B --> 9 | <n>1</n>
select status from B where priority = 9 --> 0

-- A bad body is sent, and an Error comes back.
send on conversation @two message type Number ('<n>one</n>')
;with xmlnamespaces (default 'http://schemas.microsoft.com/SQL/ServiceBroker/Error')
select cast(message_body as xml).value('(/Error/Code)[1]', 'int') from A --> -8462
end conversation @two

begin tran
get conversation group @g from B
print @@rowcount --> 1
save tran before
receive top (1) @h = conversation_handle from B where conversation_group_id = @g
rollback tran before
end conversation @h with cleanup
commit
receive @h = conversation_handle from B
end conversation @h with error = 17 description = 'no stock'
receive message_sequence_number, cast(message_body as xml).value('declare namespace e="http://schemas.microsoft.com/SQL/ServiceBroker/Error"; (//e:Description)[1]', 'nvarchar(50)')
from A where conversation_handle = @one --> -1 | no stock
send on conversation @one --> error 8429
end conversation @one

begin dialog @one from service A to service 'Nowhere'
begin conversation timer (@one) timeout = 0 --> error 8165
begin conversation timer (@one) timeout = 1
send on conversation (@one) (0x0102)
select to_service_name, message_body, sign(len(get_transmission_status(@one))) from sys.transmission_queue --> Nowhere | 0x0102 | 1
waitfor (get conversation group @g from A), timeout 30000
declare @i int = 0
while @i < 5 begin begin tran; receive @h = conversation_handle from A; rollback; set @i = @i + 1 end
receive * from A --> error 9617
alter queue A with status = on;
receive right(message_type_name, 11) from A --> DialogTimer
insert A values (1) --> error 416
