//! Blocking reads, in virtual time.

use crate::simulation::Simulation;

fn queue() -> Simulation {
    let mut broker = Simulation::new("");
    broker.given("XGROUP CREATE jobs crew $ MKSTREAM");
    broker
}

#[test]
fn a_timeout_is_exact_and_not_rounded_to_a_cron_tick() {
    let mut broker = Simulation::new("hz 1");
    broker.send("reader", "XREAD BLOCK 37 STREAMS jobs $");
    broker.sleep_ms(36);
    assert_eq!(broker.receive("reader"), None);
    broker.sleep_ms(1);
    assert_eq!(broker.receive("reader").unwrap(), "*-1");
    assert_eq!(broker.info("blocked_clients"), "0");
}

#[test]
fn a_reader_that_loses_the_race_keeps_its_place_and_its_deadline() {
    let mut broker = queue();
    for name in ["first", "second", "third"] {
        broker.send(name, &format!("XREADGROUP GROUP crew {name} BLOCK 100 STREAMS jobs >"));
    }
    broker.sleep_ms(60);
    broker.given("XADD jobs 1-1 n 1");
    assert_eq!(broker.receive("first").unwrap(), "[['jobs' [['1-1' ['n' '1']]]]]");
    broker.send("first", "XREADGROUP GROUP crew first BLOCK 0 STREAMS jobs >");
    broker.given("XADD jobs 2-1 n 2");
    assert_eq!(broker.receive("second").unwrap(), "[['jobs' [['2-1' ['n' '2']]]]]");
    broker.sleep_ms(40);
    assert_eq!(broker.receive("third").unwrap(), "*-1");
    assert_eq!(broker.receive("first"), None);
}

#[test]
fn an_entry_costs_two_tries_however_many_readers_of_a_group_wait() {
    let mut broker = queue();
    for worker in 0..200 {
        broker.send(
            &worker.to_string(),
            &format!("XREADGROUP GROUP crew {worker} BLOCK 0 STREAMS jobs >"),
        );
    }
    broker.given("CONFIG RESETSTAT\nXADD jobs 1-1 n 1");
    assert_eq!(broker.info("keyspace_hits"), "2");
    assert_eq!(broker.info("blocked_clients"), "199");
}

#[test]
fn requests_behind_a_blocked_one_run_after_it() {
    let mut broker = Simulation::new("");
    broker.send_bytes(
        "reader",
        b"XREAD BLOCK 0 STREAMS jobs $\r\nXLEN jobs\r\nXREAD BLOCK 5 STREAMS jobs $\r\n",
    );
    broker.send("reader", "PING");
    assert_eq!(broker.receive("reader"), None);
    broker.given("XADD jobs 1-1 n 1");
    assert_eq!(broker.receive_all("reader"), ["[['jobs' [['1-1' ['n' '1']]]]]", ":1"]);
    broker.sleep_ms(5);
    assert_eq!(broker.receive_all("reader"), ["*-1", "+PONG"]);
}

#[test]
fn client_unblock_ends_a_wait_either_way() {
    let mut broker = Simulation::new("");
    let id = broker.call("reader", "CLIENT ID").number();
    for (how, reply) in [("", "*-1"), ("ERROR", "-UNBLOCKED client unblocked via CLIENT UNBLOCK")] {
        broker.send("reader", "XREAD BLOCK 0 STREAMS jobs $");
        assert_eq!(broker.ask(&format!("CLIENT UNBLOCK {id} {how}")), ":1");
        assert_eq!(broker.receive("reader").unwrap(), reply);
    }
    assert_eq!(broker.ask(&format!("CLIENT UNBLOCK {id}")), ":0");
}

#[test]
fn a_killed_reader_takes_no_entry() {
    let mut broker = queue();
    let id = broker.call("reader", "CLIENT ID").number();
    broker.send("reader", "XREADGROUP GROUP crew w BLOCK 0 STREAMS jobs >");
    broker.send_bytes(
        "admin",
        format!("CLIENT KILL ID {id}\r\nXADD jobs 1-1 n 1\r\nXPENDING jobs crew\r\n").as_bytes(),
    );
    assert_eq!(broker.receive_all("admin"), [":1", "'1-1'", "[:0 $-1 $-1 *-1]"]);
    assert!(broker.is_closed("reader"));
}

#[test]
fn claim_wakes_when_an_entry_delivered_later_has_been_idle_for_long_enough() {
    let mut broker = queue();
    broker.send("rescuer", "XREADGROUP GROUP crew rescuer BLOCK 0 CLAIM 500 STREAMS jobs >");
    broker.sleep_ms(1234);
    broker.given("MULTI\nXADD jobs 1-1 n 1\nXREADGROUP GROUP crew doomed STREAMS jobs >\nEXEC");
    broker.sleep_ms(499);
    assert_eq!(broker.receive("rescuer"), None);
    broker.sleep_ms(1);
    assert_eq!(broker.receive("rescuer").unwrap(), "[['jobs' [['1-1' ['n' '1'] :500 :1]]]]");
}

#[test]
fn claim_returns_a_released_unread_entry_once_and_with_no_idle_time() {
    let mut broker = queue();
    broker.given("XADD jobs 1-1 n 1\nXADD jobs 2-1 n 2\nXNACK jobs crew FAIL IDS 1 1-1 FORCE");
    let reply = broker.ask("XREADGROUP GROUP crew w CLAIM 1000 STREAMS jobs >");
    assert_eq!(reply, "[['jobs' [['1-1' ['n' '1'] :0 :0] ['2-1' ['n' '2'] :0 :0]]]]");
    assert_eq!(broker.ask("XPENDING jobs crew - + 9"), "[['1-1' 'w' :0 :1] ['2-1' 'w' :0 :1]]");
}

#[test]
fn idle_times_are_exact() {
    let mut broker = queue();
    broker.given("XADD jobs 1-1 n 1\nXREADGROUP GROUP crew w STREAMS jobs >");
    broker.sleep_ms(700);
    broker.given("XREADGROUP GROUP crew w STREAMS jobs >");
    broker.sleep_ms(50);
    assert_eq!(broker.ask("XPENDING jobs crew IDLE 750 - + 9"), "[['1-1' 'w' :750 :1]]");
    assert_eq!(
        broker.ask("XINFO CONSUMERS jobs crew"),
        "[['name' 'w' 'pending' :1 'idle' :50 'inactive' :750]]"
    );
    assert_eq!(broker.ask("XCLAIM jobs crew v 751 1-1 JUSTID"), "[]");
    assert_eq!(broker.ask("XAUTOCLAIM jobs crew v 750 0 JUSTID"), "['0-0' ['1-1'] []]");
}
