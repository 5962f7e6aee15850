//! `execute`, and scripts that misbehave.

use std::time::Duration;

use broker_core::{Async, Broker, ErrorKind, Receive, Value};
use broker_sql::{Execute, Sql};

fn shop() -> Broker {
    let broker = Broker::for_testing().unwrap();
    broker.create_service("Shop").unwrap();
    broker.execute("CREATE TABLE t (id int PRIMARY KEY, n int) INSERT t VALUES (1, 0)").unwrap();
    broker
}

fn one(broker: &Broker, sql: impl Into<Sql>) -> Value {
    broker.execute(sql).unwrap().remove(0).rows.remove(0).remove(0)
}

#[test]
fn text_reads_the_same_on_both_sides_whatever_its_type() {
    let broker = shop();
    for kind in ["varchar", "nvarchar"] {
        broker.run(|tx| tx.post("Shop", "größe 🫖")).unwrap();
        assert_eq!(one(&broker, format!("RECEIVE CAST(message_body AS {kind}(max)) FROM Shop")), "größe 🫖".into());
        let send =
            "DECLARE @h uniqueidentifier BEGIN DIALOG @h FROM SERVICE Shop TO SERVICE 'Shop' SEND ON CONVERSATION @h";
        broker.execute(Sql::new(format!("{send} (CAST(@text AS {kind}(max)))")).bind("text", "'; größe 🫖")).unwrap();
        assert_eq!(broker.run(|tx| tx.receive("Shop", Receive::one())).unwrap()[0].text().unwrap(), "'; größe 🫖");
    }
}

#[test]
fn unnamed_and_repeated_columns_get_names_of_their_own() {
    assert_eq!(
        shop().execute("SELECT 1, n, n, 2 AS column1 FROM t").unwrap()[0].columns,
        ["column1", "n", "n_2", "column1_2"]
    );
}

#[test]
fn a_script_shares_its_callers_transaction_and_leaves_nothing_if_it_fails() {
    let broker = shop();
    let tx = broker.transaction();
    tx.execute("UPDATE t SET n = 1").unwrap();
    for failing in ["PRINT 1 / 0", "COMMIT", "ROLLBACK", "BEGIN TRAN", "PRINT CAST('x' AS int)"] {
        assert_eq!(tx.execute(format!("UPDATE t SET n = 2 {failing}")).unwrap_err().kind(), ErrorKind::Sql);
    }
    tx.execute(":on error ignore\nUPDATE t SET n = 3 PRINT 1 / 0").unwrap_err();
    assert_eq!(one(&broker, "SELECT n FROM t"), 0.into());
    tx.commit().unwrap();
    assert_eq!(one(&broker, "SELECT n FROM t"), 1.into());
}

#[test]
fn an_error_names_its_line_and_ends_the_script_with_its_transaction() {
    let broker = shop();
    let error =
        broker.execute("BEGIN TRAN\r\nGO\r\nUPDATE t SET n = 5\r\nINSERT t VALUES (1, 1)\r\nCOMMIT").unwrap_err();
    assert!(error.number() == Some(2627) && error.to_string().starts_with("line 4: "), "{error}");
    assert_eq!(broker.execute("BEGIN TRAN UPDATE t SET n = 5").unwrap_err().number(), Some(266));
    assert_eq!(one(&broker, "SELECT n FROM t"), 0.into());
}

#[test]
fn a_parameter_that_is_no_number_is_refused() {
    let broker = shop();
    for value in [Value::Float(f64::NAN), Value::Float(f64::INFINITY), Value::Decimal("9".repeat(31).into())] {
        assert_eq!(
            broker.execute(Sql::new("DELETE t WHERE n = @n").bind("n", value)).unwrap_err().number(),
            Some(8115)
        );
    }
    assert_eq!(one(&broker, "SELECT COUNT(*) FROM t"), 1.into());
}

#[test]
fn concurrent_updates_are_not_lost() {
    let broker = shop();
    let scripts = [
        "UPDATE t SET n += 1",
        "UPDATE t SET n = n + 1 WHERE id = 1",
        "BEGIN TRAN DECLARE @n int SELECT @n = n FROM t WITH (UPDLOCK) WHERE id = 1 UPDATE t SET n = @n + 1 COMMIT",
    ];
    std::thread::scope(|scope| {
        scripts
            .repeat(2)
            .into_iter()
            .for_each(|script| drop(scope.spawn(|| broker.execute(script.to_owned() + "\nGO 100").unwrap())));
    });
    assert_eq!(one(&broker, "SELECT n FROM t"), 600.into());
}

#[test]
fn deep_nesting_and_endless_recursion_end_in_an_error() {
    let broker = shop();
    broker.execute(format!("CREATE PROC p AS {} EXEC p {}", "BEGIN ".repeat(990), "END ".repeat(990))).unwrap();
    let nested =
        |open: &str, inner: &str, close: &str, depth| format!("{}{inner}{}", open.repeat(depth), close.repeat(depth));
    let mut scripts = vec!["EXEC p".into(), "PRINT REPLICATE('x', 2000000000)".into()];
    for depth in [5_000, 300_000] {
        scripts.extend([nested("BEGIN ", "PRINT 1", " END", depth), nested("IF 1 = 1 ", "PRINT 1", "", depth)]);
        scripts.extend([
            nested("", "SELECT 1", " UNION SELECT 1", depth),
            format!("SELECT CAST('{}' AS xml)", nested("<a>", "", "</a>", depth)),
        ]);
        let forms = [("(", ")"), ("- ", ""), ("", "+1"), ("(SELECT ", ")"), ("CASE WHEN 1=1 THEN ", " END")];
        scripts.extend(forms.map(|(open, close)| format!("SELECT {}", nested(open, "1", close, depth))));
    }
    for script in scripts {
        assert_eq!(broker.execute(&script).unwrap_err().kind(), ErrorKind::Sql, "{script:.40}");
    }
}

#[test]
fn dropping_the_call_ends_an_endless_loop_with_no_strike() {
    let broker = shop();
    broker.run(|tx| tx.post("Shop", "one")).unwrap();
    for endless in ["WHILE 1 = 1 SET @n = 1", "WAITFOR (RECEIVE * FROM Shop)", "WAITFOR DELAY '23:00'"] {
        let script = format!(
            "DECLARE @n int BEGIN TRAN RECEIVE * FROM Shop WHILE 1 = 1 BEGIN TRY {endless} END TRY BEGIN CATCH END CATCH"
        );
        assert!(broker.clone().into_mode::<Async>().execute(script).wait_for(Duration::from_millis(50)).is_pending());
        assert_eq!((broker.stats("Shop").unwrap().ready, broker.peek("Shop", 1, false).unwrap()[0].attempts()), (1, 1));
    }
}
