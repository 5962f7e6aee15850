create table Done (n int primary key, reader int not null, at datetime default getdate())
create table Totals (id int primary key, total bigint) insert Totals values (1, 0)
create queue Work create queue Replies
create service Worker on queue Work ([DEFAULT]) create service Boss on queue Replies
go
create proc DoWork as
declare @batch table (h uniqueidentifier, kind sysname, body varbinary(max))
while 1 = 1
begin
  begin try
    begin tran
    waitfor (receive top (5) conversation_handle, message_type_name, message_body from Work into @batch)
    insert Done (n, reader) select cast(body as int), @@spid from @batch where kind = 'DEFAULT'
    update Totals set total += (select isnull(sum(cast(body as int)), 0) from @batch) where id = 1
    declare @h uniqueidentifier = (select top 1 h from @batch)
    end conversation @h
    delete @batch
    commit
  end try
  begin catch
    -- Stopping must not come through here, or the loop would never end.
    if xact_state() <> 0 rollback
  end catch
end
go
create proc EndReplies as
declare @h uniqueidentifier;
receive top(1) @h = conversation_handle from Replies
if @h is not null end conversation @h
go
create proc Picky @n int as return
go
alter queue Work with activation (status = on, procedure_name = Missing, max_queue_readers = 1, execute as self) --> error 2812
alter queue Work with activation (status = on, procedure_name = Picky, max_queue_readers = 1, execute as owner) --> error 9653
alter queue Work with activation (status = on, procedure_name = dbo.DoWork, max_queue_readers = 4, execute as 'dbo')
alter queue Replies with activation (procedure_name = [dbo].[EndReplies], max_queue_readers = 2, execute as self)
declare @n int = 0, @h uniqueidentifier
while @n < 200 begin
  set @n += 1
  begin dialog @h from service Boss to service 'Worker';
  send on conversation @h (@n)
end
go
--! idle
select count(*), min(n), max(n), (select total from Totals) from Done --> 200 | 1 | 200 | 20100
select count(*) from Replies --> 200
alter queue Replies with activation (status = on)
go
--! idle
select count(*) from sys.conversation_endpoints --> 0
select activation_procedure, max_readers, is_activation_enabled from sys.service_queues where name = 'work' --> [dbo].[DoWork] | 4 | 1
alter queue Replies with activation (drop)
select activation_procedure, max_readers from sys.service_queues where name = 'Replies' --> NULL | 0
