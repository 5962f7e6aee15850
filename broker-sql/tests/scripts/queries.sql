declare @people table (id int primary key, name varchar(9), team int)
declare @teams table (id int primary key, title varchar(9))
insert @people values (1, 'ada', 1), (2, 'Bo', 1), (3, 'cy', null), (4, 'ADA', 2)
insert @teams values (1, 'red'), (2, 'blue'), (3, 'grey')
select t.title, count(p.id) n from @teams t left join @people p on p.team = t.id group by t.title having count(p.id) <> 1 order by n desc
--> red | 2
--> grey | 0
select count(*), count(distinct name), avg(id), string_agg(name, '+') from @people --> 4 | 3 | 2 | ada+Bo+cy+ADA
select count(*) from @people p full join @teams t on t.id = p.team --> 5
select t.title from @people p right join @teams t on t.id = p.team where p.id is null --> grey
select p.name from @people p, @teams t where t.id = p.team and t.title like '[a-c]l_e%' --> ADA
select count(*) from @people a, @people b, @teams t where a.team = b.team and b.name = a.name and t.id = a.team --> 3
select count(*) from @teams t left join @people p on p.name = 'Bo' where p.team = t.id --> 1
select top 1 name from @people where team not in (select id from @teams where id > 1) order by 1 desc --> Bo
select name from @people p where not exists (select * from @teams where id = p.team) --> cy
select t.title, x.name from @teams t outer apply (select top (1) name from @people where team = t.id order by id desc) x where t.id between 2 and 3
--> blue | ADA
--> grey | NULL
select distinct name from @people order by name offset 1 rows fetch next 1 rows only --> Bo
select id from @people except select id from @teams --> 4
select 1 union select 1.5 union select 1 order by 1 desc
--> 1.5
--> 1.0
;with pairs (a, b) as (select * from (values (1, 2), (3, 4)) v (x, y)) select 'sum' = sum(a * b) from pairs --> 14
select name, count(*) from @people --> error 8120
