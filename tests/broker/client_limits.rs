//! When a client is turned away or let go: output limits, the query limit, timeouts, and admission.

use crate::simulation::Simulation;
use aeddy::testing::Peer;

/// Each of these is exactly 1,000 bytes on a RESP2 subscriber's wire.
fn publish(broker: &mut Simulation, count: usize) {
    let request = format!("PUBLISH c {}", "x".repeat(968));
    (0..count).for_each(|_| broker.given(&request));
}

fn stalled_subscriber(limits: &str) -> Simulation {
    let mut broker = Simulation::new(&format!("client-output-buffer-limit pubsub {limits}"));
    broker.call("slow", "SUBSCRIBE c");
    broker.call("fast", "SUBSCRIBE c");
    broker.set_reading("slow", false);
    broker
}

#[test]
fn the_hard_limit_is_checked_on_append() {
    let mut broker = stalled_subscriber("10k 0 0");
    publish(&mut broker, 9);
    assert!(broker.ask("CLIENT LIST ID 1").text().contains(" omem=9000 "));
    publish(&mut broker, 1);
    assert!(broker.is_closed("slow"));
    assert_eq!(broker.receive_all("fast").len(), 10);
    assert_eq!(broker.info("client_output_buffer_limit_disconnections"), "1");
    assert_eq!(broker.ask("PUBSUB NUMSUB c"), "['c' :1]");
}

#[test]
fn cron_enforces_the_soft_limit_after_its_time_with_no_further_message() {
    let mut broker = stalled_subscriber("0 5k 2");
    publish(&mut broker, 5);
    broker.sleep_ms(2000);
    assert!(!broker.is_closed("slow"));
    broker.sleep_ms(100);
    assert!(broker.is_closed("slow") && !broker.is_closed("fast"));
    assert_eq!(broker.info("client_output_buffer_limit_disconnections"), "1");
}

#[test]
fn catching_up_starts_the_soft_limit_afresh() {
    let mut broker = stalled_subscriber("0 5k 2");
    for _ in 0..3 {
        publish(&mut broker, 6);
        broker.sleep_ms(1950);
        broker.set_reading("slow", true);
        broker.set_reading("slow", false);
        assert_eq!(broker.receive_all("slow").len(), 6);
    }
    assert!(!broker.is_closed("slow"));
}

#[test]
fn a_normal_client_has_no_limit_until_one_is_set() {
    let mut broker = Simulation::new("");
    broker.call("slow", "PING");
    broker.set_reading("slow", false);
    broker.send("slow", &format!("ECHO {}", "x".repeat(50_000)));
    broker.sleep_ms(100_000);
    assert!(!broker.is_closed("slow"));
    broker.given("CONFIG SET client-output-buffer-limit 'normal 40k 0 0'");
    broker.sleep_ms(100);
    assert!(broker.is_closed("slow"));
}

#[test]
fn a_backlog_is_held_once_however_many_subscribers_share_it() {
    let mut broker = Simulation::new("");
    let names: Vec<_> = (0..50).map(|index| index.to_string()).collect();
    for name in &names {
        broker.call(name, "SUBSCRIBE c");
        broker.set_reading(name, false);
    }
    publish(&mut broker, 1000);
    let used: usize = broker.info("used_memory").parse().unwrap();
    assert!((1_000_000..1_500_000).contains(&used), "{used}");
    for name in &names {
        broker.set_reading(name, true);
        assert_eq!(broker.receive_all(name).len(), 1000);
    }
    broker.sleep_ms(2100);
    assert!(broker.info("used_memory").parse::<usize>().unwrap() < 50_000);
}

#[test]
fn the_timeout_spares_subscribers_and_blocked_readers() {
    let mut broker = Simulation::new("timeout 5");
    broker.call("subscriber", "SUBSCRIBE c");
    broker.send("reader", "XREAD BLOCK 0 STREAMS s $");
    broker.call("idle", "PING");
    broker.sleep_ms(3000);
    broker.call("busy", "PING");
    broker.sleep_ms(2000);
    assert!(!broker.is_closed("idle"));
    broker.sleep_ms(100);
    assert_eq!(
        ["idle", "busy", "subscriber", "reader"].map(|name| broker.is_closed(name)),
        [true, false, false, false]
    );
}

#[test]
fn requests_that_pile_up_unrun_are_bounded() {
    let word = "x".repeat(400_000);
    let mut broker = Simulation::new("client-query-buffer-limit 1mb");
    broker.send("hoarder", "XREAD BLOCK 0 STREAMS s $");
    for is_closed in [false, false, true] {
        broker.send_words("hoarder", &["ECHO", &word]);
        assert_eq!(broker.is_closed("hoarder"), is_closed);
    }
    assert_eq!(broker.info("client_query_buffer_limit_disconnections"), "1");
}

#[test]
fn maxclients_turns_the_next_one_away() {
    let mut broker = Simulation::new("maxclients 1");
    broker.given("PING");
    assert_eq!(broker.engine.connect(Peer::Local), Err("-ERR max number of clients reached\r\n"));
    assert_eq!(broker.info("rejected_connections"), "1");
}

#[test]
fn protected_mode_admits_this_machine_only() {
    let peer = |remote: &str| Peer::Tcp {
        remote: remote.parse().unwrap(),
        local: remote.parse().unwrap(),
        fd: 0,
    };
    let mut broker = Simulation::new("");
    for local in ["127.0.0.9:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
        assert!(broker.engine.connect(peer(local)).is_ok());
    }
    assert!(broker.engine.connect(peer("192.0.2.1:1")).unwrap_err().starts_with("-DENIED"));
    broker.given("CONFIG SET protected-mode no");
    assert!(broker.engine.connect(peer("192.0.2.1:1")).is_ok());
}

#[test]
fn a_burst_is_shared_and_a_later_trickle_does_not_keep_its_memory() {
    let mut broker = Simulation::new("");
    (0..20).for_each(|name| drop(broker.call(&name.to_string(), "SUBSCRIBE c")));
    broker.given("MULTI");
    publish(&mut broker, 1000);
    broker.given("CLIENT LIST ID 1");
    let subscriber = broker.ask("EXEC").items()[1000].text();
    // The first 66 messages are one copy, and each of the rest is a shared segment.
    assert!(subscriber.contains(" oll=935 omem=1000000 "), "{subscriber}");
    for _ in 0..10 {
        publish(&mut broker, 1);
        broker.sleep_ms(200);
    }
    assert!(broker.info("used_memory").parse::<usize>().unwrap() < 1_500_000);
}

#[test]
fn the_hard_limit_ends_a_transactions_replies_but_not_its_work() {
    let mut broker = Simulation::new("client-output-buffer-limit normal 20k 0 0");
    broker.given(&format!("XADD s 1 f {}", "x".repeat(9000)));
    broker.send_bytes(
        "greedy",
        format!("MULTI\r\n{}XADD s 2 f v\r\nEXEC\r\n", "XRANGE s - +\r\n".repeat(50)).as_bytes(),
    );
    assert!(broker.is_closed("greedy") && broker.receive("greedy").is_none());
    assert_eq!(broker.ask("XLEN s"), ":2");
}

#[test]
fn a_buffer_that_is_kept_for_the_next_long_word_is_counted() {
    let mut broker = Simulation::new("");
    let start = format!("*2\r\n$6\r\nEXISTS\r\n$900000\r\n{}", "x".repeat(899_999));
    broker.send_bytes("a", start.as_bytes());
    broker.send_bytes("a", b"x\r\n*2\r\n$6\r\nEXISTS\r\n$5000000\r\nxxx");
    assert_eq!(broker.receive_all("a"), [":0"]);
    assert!(broker.info("used_memory").parse::<usize>().unwrap() > 900_000);
}
