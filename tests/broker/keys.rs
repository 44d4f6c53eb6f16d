//! Expiry and walking the keyspace, which the differential test cannot compare exactly.

use crate::simulation::{START_MS, Simulation};
use std::collections::BTreeSet;
use std::time::Duration;

#[test]
fn a_key_expires_on_time_with_nobody_asking() {
    let mut broker = Simulation::new("hz 1");
    broker.given("XADD s 1-1 f v\nPEXPIRE s 1750");
    broker.sleep_ms(200);
    assert_eq!(["TTL s", "PTTL s"].map(|request| broker.ask(request).number()), [2, 1550]);
    assert_eq!(broker.ask("PEXPIRETIME s").number() as u64, START_MS + 1750);
    assert_eq!(broker.info("db0"), "keys=1,expires=1,avg_ttl=1550,subexpiry=0");
    broker.sleep_ms(1550);
    assert_eq!(broker.ask("DBSIZE"), ":1");
    broker.sleep_ms(1);
    assert_eq!(broker.ask("DBSIZE"), ":0");
    assert_eq!(broker.info("expired_keys"), "1");
}

#[test]
fn no_command_sees_an_expired_key_that_cron_has_not_reached() {
    for (request, reply) in [
        ("EXISTS s", ":0"),
        ("XADD s 1-1 f v", "'1-1'"),
        ("XREAD STREAMS s 0", "*-1"),
        ("XINFO STREAM s", "-ERR no such key"),
        ("KEYS *", "[]"),
        ("SCAN 0", "['0' []]"),
        ("RANDOMKEY", "$-1"),
        ("SELECT 1\r\nMOVE s 0", ":1"),
        ("MULTI\r\nEXEC", "*-1"),
    ] {
        let mut broker = Simulation::new("");
        broker.given("SELECT 1\nXADD s 1-1 f v\nSELECT 0\nXADD s 1-1 f v\nPEXPIRE s 5\nWATCH s");
        broker.engine.clock().advance(Duration::from_millis(6));
        broker.send_bytes("admin", format!("{request}\r\n").as_bytes());
        assert_eq!(*broker.receive_all("admin").last().unwrap(), reply, "{request}");
    }
}

#[test]
fn many_keys_expire_a_slice_at_a_time() {
    let mut broker = Simulation::new("");
    (0..2000).for_each(|key| broker.given(&format!("XADD {key} 1-1 f v\nPEXPIRE {key} 5")));
    broker.engine.clock().advance(Duration::from_millis(6));
    broker.engine.meet_deadlines();
    assert_eq!(broker.ask("DBSIZE"), ":1500");
    broker.sleep_ms(0);
    assert_eq!(broker.ask("DBSIZE"), ":0");
}

#[test]
fn scan_returns_every_lasting_key_while_others_come_and_go() {
    let mut broker = Simulation::new("");
    (0..300).for_each(|n| broker.given(&format!("XADD keep:{n} 1-1 f v\nXADD gone:{n} 1-1 f v")));
    let (mut cursor, mut seen) = ("0".to_owned(), BTreeSet::new());
    for n in 0.. {
        let page = broker.ask(&format!("SCAN {cursor} MATCH keep:* COUNT 7 TYPE stream"));
        seen.extend(page.items()[1].items().iter().map(|key| key.text()));
        broker.given(&format!("DEL gone:{} gone:{}\nXADD new:{n} 1-1 f v", 3 * n, 3 * n + 1));
        cursor = page.items()[0].text();
        if cursor == "0" {
            break;
        }
    }
    assert_eq!(seen, (0..300).map(|n| format!("keep:{n}")).collect());
}

#[test]
fn randomkey_reaches_every_key() {
    let mut broker = Simulation::new("");
    broker.given("XADD a 1-1 f v\nXADD b 1-1 f v\nXADD c 1-1 f v");
    assert_eq!((0..50).map(|_| broker.ask("RANDOMKEY").text()).collect::<BTreeSet<_>>().len(), 3);
}
