//! A workload whose whole state follows from how many of its commits took effect.

use broker_core::*;

pub fn options() -> Options {
    Options::new().checkpoint_bytes(6 << 10)
}

fn body(number: u64) -> Vec<u8> {
    let padding = if number % 11 == 5 { 70_000 } else { number as usize * 97 % 900 };
    format!("<entry {number}>{}", "x".repeat(padding)).into()
}

/// Commit `number`, from 1, counts itself, posts its body, and every third time moves the oldest body into a table.
pub fn commit(broker: &Broker, account: &str, number: u64) -> Result<()> {
    let tx = broker.transaction();
    if number == 1 {
        tx.define(Ddl::Create(Definition::Service(account.into())))?;
    }
    if number.is_multiple_of(3) {
        tx.put(account, &number.to_be_bytes(), tx.receive(account, Receive::one())?[0].body())?;
    }
    tx.post(account, Post::new(body(number)).key(account))?;
    tx.put("count", account, number.to_string())?;
    tx.commit()
}

/// How many commits took effect, having checked that each of them is there, whole, once.
pub fn audit(broker: &Broker, account: &str) -> u64 {
    let Some(count) = broker.get("count", account).unwrap() else {
        assert_eq!(broker.stats(account).unwrap_err().kind(), ErrorKind::NotFound);
        return 0;
    };
    let count = str::from_utf8(&count).unwrap().parse().unwrap();
    let moved = broker.run(|tx| tx.scan(account, "")).unwrap().into_iter().map(|(_, body)| body);
    let queued = broker.peek(account, usize::MAX, false).unwrap();
    assert_eq!(queued.len() as u64, count - count / 3);
    assert!(moved.chain(queued.iter().map(|message| message.to_bytes())).eq((1..=count).map(body)));
    broker.check().unwrap();
    count
}
