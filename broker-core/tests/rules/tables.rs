use super::*;

#[test]
fn a_transaction_reads_and_scans_its_own_writes_over_the_committed_ones() {
    let mut shop = shop();
    shop.tx(|tx| ["a1", "a2", "a3", "b1"].into_iter().try_for_each(|key| tx.put("t", key, "old")));
    shop.restart();
    shop.tx(|tx| tx.put("t", "a0", "newer").and_then(|()| tx.put("ta", "", "another table")));
    let tx = shop.transaction();
    tx.put("t", "a2", "own").unwrap();
    tx.delete("t", "a1").unwrap();
    let entries = [("a0", "newer"), ("a2", "own"), ("a3", "old")].map(|(key, value)| (key.into(), value.into()));
    assert_eq!(tx.scan("t", "a").unwrap(), entries);
    assert_eq!((tx.get("t", "a1").unwrap(), shop.get("t", "a1").unwrap()), (None, Some("old".into())));
    tx.commit().unwrap();
    assert_eq!(shop.tx(|tx| tx.scan("t", "")).len(), 4);
}

#[test]
fn reading_locks_the_key_so_no_update_is_lost() {
    let shop = shop();
    let add_one = |tx: &Transaction| tx.put("t", "k", &[tx.get("t", "k")?.map_or(0, |value| value[0]) + 1]);
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| (0..25).for_each(|_| shop.tx(add_one)))));
    assert_eq!(shop.get("t", "k").unwrap().unwrap()[0], 200);
}

#[test]
fn keys_have_a_limit_and_large_values_can_shrink() {
    let mut shop = shop();
    let key = vec![7; limits::MAX_KEY_BYTES];
    fails(shop.run(|tx| tx.put("t", [&key[..], b"!"].concat(), "")), ErrorKind::Limit, None);
    for size in [1 << 20, 70_000, 3] {
        shop.tx(|tx| tx.put("t", &key, vec![1; size]));
        shop.restart();
        assert_eq!(shop.get("t", &key).unwrap().unwrap(), vec![1; size]);
    }
}
