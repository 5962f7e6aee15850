Create Queue q Create Service s On Queue q ([DEFAULT])
Go
Declare @h UniqueIdentifier
Begin Dialog @h From Service s To Service 's'; Send On Conversation @h
Go 3
Declare @h UniqueIdentifier, @ended Int = 0
Declare initiators Cursor Local Fast_Forward For
    Select conversation_handle From sys.conversation_endpoints Where is_initiator = 1
Open initiators
Fetch Next From initiators Into @h
While @@Fetch_Status = 0
Begin
    End Conversation @h With Cleanup
    Set @ended += 1
    Fetch Next From initiators Into @h
End
Close initiators Deallocate initiators
Print @ended --> 3

Declare @rest Cursor
Set @rest = Cursor Forward_Only For Select conversation_handle From sys.conversation_endpoints For Read Only
Open @rest
While (1 = 1)
Begin
    Fetch @rest Into @h
    If (@@Fetch_Status <> 0) Break
    Exec ('End Conversation ''' + @h + ''' With Cleanup')
End --> error 402
--> error 402
--> error 402
Close @rest Open @rest Fetch From @rest Into @h
Declare @sql NVarChar(Max) = ''
Select @sql = @sql + 'End Conversation ''' + Convert(VarChar(36), conversation_handle) + ''' With Cleanup;' From sys.conversation_endpoints
Exec (@sql)
Select Count(*) From sys.conversation_endpoints --> 0
Select * From sys.transmission_queue Where transmission_status <> ''
Fetch initiators --> error 16916
