//! XSCHEDULE and its relatives, in virtual time.

use crate::disk::SimulatedDisk;
use crate::simulation::{START_MS, Simulation};

/// The first value of each entry.
fn values(broker: &mut Simulation, key: &str) -> String {
    let entries = broker.ask(&format!("XRANGE {key} - +"));
    entries.items().iter().map(|entry| entry.items()[1].items()[1].text()).collect()
}

#[test]
fn entries_are_added_once_in_due_order_and_to_the_millisecond() {
    let mut broker = Simulation::new("hz 1");
    broker.given(&format!(
        "XSCHEDULE s IN 250 n c\nXSCHEDULE s AT {} n a\nXSCHEDULE s IN 120 n b",
        START_MS + 120
    ));
    broker.send("reader", "XREAD BLOCK 0 STREAMS s $");
    broker.sleep_ms(119);
    assert!(broker.receive("reader").is_none() && broker.ask("EXISTS s") == ":0");
    broker.sleep_ms(1);
    assert!(broker.receive("reader").is_some());
    assert_eq!(values(&mut broker, "s"), "ab");
    broker.given("XSCHEDULE s AT 5 n p");
    broker.sleep_ms(5000);
    assert_eq!(values(&mut broker, "s"), "abpc");
    let counts = ["entries", "added", "waiting"]
        .map(|name| broker.info(&format!("stream_scheduled_{name}")));
    assert_eq!(counts, ["4", "4", "0"]);
}

#[test]
fn tickets_list_in_pages_and_cancel() {
    let mut broker = Simulation::new("");
    let tickets = [30, 10, 20].map(|ms| broker.ask(&format!("XSCHEDULE s IN {ms} n {ms}")).text());
    assert_eq!(
        broker.ask("XSCHEDULED s COUNT 1"),
        "[['1800000000010-2' :1800000000010 ['n' '10']]]"
    );
    let rest = broker.ask(&format!("XSCHEDULED s AFTER {}", tickets[1]));
    assert!(
        rest.items().iter().map(|entry| entry.items()[0].text()).eq([&*tickets[2], &tickets[0]])
    );
    assert_eq!(broker.ask(&format!("XUNSCHEDULE other {}", tickets[1])), ":0");
    assert!(broker.ask(&format!("XUNSCHEDULE s {} nonsense", tickets[0])).is_error());
    assert_eq!(broker.ask(&format!("XUNSCHEDULE s {0} {0} 1-1", tickets[1])), ":1");
    broker.sleep_ms(30);
    assert_eq!(
        (values(&mut broker, "s"), broker.ask("XSCHEDULED s").to_string()),
        ("2030".into(), "[]".into())
    );
    for wrong in ["IN -1 f v", "IN 1.5 f v", "IN 9223372036854775807 f v", "ON 1 f v", "IN 1 f v g"]
    {
        assert!(broker.ask(&format!("XSCHEDULE s {wrong}")).is_error(), "{wrong}");
    }
}

#[test]
fn a_schedule_goes_by_the_name_and_ends_only_with_a_flush() {
    for change in ["DEL s", "RENAME s t", "PEXPIRE s 5", "MOVE s 1"] {
        let mut broker = Simulation::new("");
        broker.given(&format!("XADD s * n old\nXSCHEDULE s IN 10 n new\n{change}"));
        broker.sleep_ms(10);
        assert_eq!(values(&mut broker, "s"), "new", "{change}");
    }
    let mut broker = Simulation::new("");
    broker.given("XSCHEDULE s IN 10 n swapped\nSWAPDB 0 1\nXSCHEDULE s IN 10 n flushed\nFLUSHDB");
    broker.sleep_ms(10);
    assert_eq!(values(&mut broker, "s"), "");
    broker.given("SELECT 1");
    assert_eq!(values(&mut broker, "s"), "swapped");
}

#[test]
fn entries_wait_out_a_key_of_another_type_without_holding_up_others() {
    let mut broker = Simulation::new("");
    broker.given("XSCHEDULE s IN 1 n a\nXSCHEDULE s IN 2 n b\nXSCHEDULE t IN 3 n c\nSET s taken");
    assert!(broker.ask("XSCHEDULE s IN 1 n x").text().starts_with("WRONGTYPE"));
    broker.sleep_ms(3);
    assert_eq!(
        (values(&mut broker, "t"), broker.ask("XSCHEDULED s").items().len()),
        ("c".into(), 2)
    );
    broker.given("DEL s");
    broker.sleep_ms(1000);
    assert_eq!(values(&mut broker, "s"), "ab");
}

#[test]
fn a_large_schedule_comes_back_from_a_snapshot_and_tickets_are_not_reused() {
    let disk = SimulatedDisk::new();
    let mut broker = Simulation::on_disk(&disk, "appendonly no", START_MS, |_| true).unwrap();
    let body = "x".repeat(1000);
    (0..3000).for_each(|n| broker.given(&format!("XSCHEDULE s IN {} n {body}", 1 + n % 7)));
    let last = broker.ask("XSCHEDULE t IN 9 n v").text();
    broker.given(&format!("XUNSCHEDULE t {last}\nSAVE"));
    let mut restarted = Simulation::on_disk(&disk.after_kill(), "", START_MS, |_| true).unwrap();
    assert!(restarted.ask("XSCHEDULED s") == broker.ask("XSCHEDULED s"));
    assert_ne!(restarted.ask("XSCHEDULE t IN 9 n v").text(), last);
    restarted.sleep_ms(7);
    assert_eq!(restarted.ask("XLEN s"), ":3000");
}
