//! Runs each script in `scripts/` on a new store. What it gives out must be its `-->` comments, in order.

use std::cell::RefCell;
use std::rc::Rc;

use broker_core::{Broker, Value};
use broker_sql::{ActivateProcedures, Connection, Event};

fn check(script: &str) {
    let folder = tempfile::tempdir().unwrap();
    let broker = Broker::open(folder.path()).unwrap();
    let procedures = broker.activate_procedures().unwrap();
    let (lines, details) = (Rc::new(RefCell::new(Vec::new())), Rc::new(RefCell::new(String::new())));
    let (heard, explained) = (lines.clone(), details.clone());
    let mut connection = Connection::new(&broker, move |event| match event {
        Event::Print(text) => heard.borrow_mut().push(text),
        Event::Rows(set) => heard
            .borrow_mut()
            .extend(set.rows.iter().map(|row| row.iter().map(Value::to_string).collect::<Vec<_>>().join(" | "))),
        Event::Error(error) => {
            heard.borrow_mut().push(format!("error {}", error.number));
            *explained.borrow_mut() += &format!("{error}\n");
        }
    });
    // A line of its own that says `--! idle` waits for activation.
    for part in script.split("--! idle") {
        connection.run(part, &[]);
        procedures.until_idle().unwrap();
    }
    procedures.stop().unwrap();
    let expected: Vec<_> = script.lines().filter_map(|line| Some(line.split_once("--> ")?.1)).collect();
    let differences = expected
        .iter()
        .zip(&*lines.borrow())
        .filter(|(one, other)| *one != other)
        .take(6)
        .map(|it| format!("{it:?}\n"))
        .collect::<String>();
    assert!(*lines.borrow() == expected, "expected and got:\n{differences}{}", details.borrow());
    broker.check().unwrap();
}

macro_rules! scripts {
    ($($name:ident)+) => {$(
        #[test]
        fn $name() {
            check(include_str!(concat!("scripts/", stringify!($name), ".sql")));
        }
    )+};
}

scripts!(activation audit cleanup dialogs errors orders procedures queries tables tutorial values xml);
