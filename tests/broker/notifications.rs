//! Keyspace notifications that the comparison with Redis cannot bring about.

use crate::disk::SimulatedDisk;
use crate::simulation::{START_MS, Simulation};
use std::cell::Cell;
use std::rc::Rc;

/// Each message as `channel message`.
fn heard(broker: &mut Simulation) -> Vec<String> {
    let messages = broker.receive_all("listener");
    let words = messages.iter().map(|message| &message.items()[2..]);
    words.map(|words| format!("{} {}", words[0].text(), words[1].text())).collect()
}

#[test]
fn expiry_misses_and_policy_trims_are_announced() {
    let mut broker = Simulation::new("notify-keyspace-events KExmt\nstream-policy s max-len 1");
    broker.given("XADD s 1 f v\nXADD s 2 f v\nSELECT 3\nSET k v PX 500");
    broker.call("listener", "PSUBSCRIBE *");
    broker.sleep_ms(500);
    assert_eq!(heard(&mut broker), ["__keyspace@0__:s xtrim", "__keyevent@0__:xtrim s"]);
    broker.sleep_ms(1);
    assert_eq!(heard(&mut broker), ["__keyspace@3__:k expired", "__keyevent@3__:expired k"]);
    broker.given("CONFIG SET notify-keyspace-events Km\nGET k\nSET k v\nGET k");
    assert_eq!(heard(&mut broker), ["__keyspace@3__:k keymiss"]);
}

#[test]
fn an_event_waits_for_the_disk_as_a_reply_does() {
    let may_sync = Rc::new(Cell::new(false));
    let is_time = may_sync.clone();
    let settings = "notify-keyspace-events E$";
    let mut broker =
        Simulation::on_disk(&SimulatedDisk::new(), settings, START_MS, move |_| is_time.get())
            .unwrap();
    broker.call("listener", "PSUBSCRIBE *");
    broker.send("writer", "SET k v");
    broker.sleep_ms(50);
    assert_eq!(heard(&mut broker), [""; 0]);
    may_sync.set(true);
    assert_eq!(broker.await_reply("writer").unwrap(), "+OK");
    assert_eq!(heard(&mut broker), ["__keyevent@0__:set k"]);
}

#[test]
fn a_writer_hears_its_own_events_after_its_reply() {
    let mut broker = Simulation::new("notify-keyspace-events El");
    broker.send("worker", "BLPOP l 0");
    broker.send_bytes("listener", b"HELLO 3\r\nPSUBSCRIBE *\r\nMULTI\r\nRPUSH l a\r\nEXEC\r\n");
    let replies = broker.receive_all("listener");
    assert_eq!(replies[4], "[:1]");
    assert_eq!(
        replies[5..].iter().map(|push| push.items()[2].text()).collect::<Vec<_>>(),
        ["__keyevent@0__:rpush", "__keyevent@0__:lpop"]
    );
}
