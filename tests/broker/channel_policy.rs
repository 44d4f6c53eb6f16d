//! `channel-policy`: archives, and publishers that wait for slow subscribers.

use crate::disk::SimulatedDisk;
use crate::simulation::{START_MS, Simulation};
use crate::support::server::{Server, wait_until};
use std::cell::Cell;
use std::rc::Rc;

#[test]
fn an_archived_message_is_stored_before_anyone_hears_of_it() {
    let may_sync = Rc::new(Cell::new(false));
    let is_time = may_sync.clone();
    let rule = "channel-policy news.* archive log";
    let mut broker =
        Simulation::on_disk(&SimulatedDisk::new(), rule, START_MS, move |_| is_time.get()).unwrap();
    broker.call("listener", "SUBSCRIBE news.a");
    broker.send_bytes(
        "a",
        b"SELECT 5\r\nPUBLISH news.a one\r\nSPUBLISH news.b two\r\nPUBLISH other three\r\n",
    );
    broker.sleep_ms(50);
    assert!(broker.receive("listener").is_none() && broker.receive("a").is_none());
    may_sync.set(true);
    assert_eq!(broker.await_reply("listener").unwrap(), "['message' 'news.a' 'one']");
    let entries = broker.ask("XRANGE log - +");
    let fields: Vec<_> = entries.items().iter().map(|entry| entry.items()[1].to_string()).collect();
    assert_eq!(
        fields,
        ["['channel' 'news.a' 'message' 'one']", "['channel' 'news.b' 'message' 'two']"]
    );

    broker.given("SET log taken");
    assert!(broker.ask("PUBLISH news.a lost").text().starts_with("WRONGTYPE"));
    assert!(broker.receive("listener").is_none());
}

const RULES: &str = "client-output-buffer-limit pubsub 20kb 10kb 5\nchannel-policy c slow-subscriber pause-publisher";

fn with_stalled_subscriber(directives: &str) -> Simulation {
    let mut broker = Simulation::new(directives);
    broker.call("slow", "SUBSCRIBE c");
    broker.set_reading("slow", false);
    broker
}

fn publishes(count: usize) -> String {
    (0..count).map(|number| format!("PUBLISH c {number:01000}\r\n")).collect()
}

#[test]
fn a_publisher_waits_until_the_subscriber_has_caught_up_and_nobody_else_does() {
    for (start, end, replies) in [("", "", 100), ("MULTI\r\n", "EXEC\r\n", 102)] {
        let mut broker = with_stalled_subscriber(RULES);
        broker.send_bytes("fast", format!("{start}{}{end}", publishes(100)).as_bytes());
        broker.sleep_ms(4000);
        let fast = broker.id("fast");
        assert!(broker.engine.must_wait(fast) && broker.receive("fast").is_none());
        assert_eq!(
            (broker.ask("PUBLISH other m").number(), broker.info("pubsub_paused_publishers")),
            (0, "1".into())
        );

        broker.set_reading("slow", true);
        (0..30).for_each(|_| broker.settle());
        let heard = broker.receive_all("slow");
        assert!(heard.iter().map(|message| message.items()[2].number()).eq(0..100));
        assert_eq!(
            (broker.receive_all("fast").len(), broker.info("pubsub_paused_publishers")),
            (replies, "0".into())
        );
    }
}

#[test]
fn a_crowd_of_publishers_cannot_push_a_subscriber_past_its_limit() {
    let mut broker = with_stalled_subscriber(RULES);
    (0..50).for_each(|name| broker.send_bytes(&name.to_string(), publishes(1).as_bytes()));
    broker.close("49");
    broker.sleep_ms(1000);
    broker.set_reading("slow", true);
    assert_eq!(broker.receive_all("slow").len(), 50);
    assert_eq!(broker.await_reply("48").unwrap(), ":1");
}

#[test]
fn a_subscriber_that_takes_nothing_is_dropped_after_all() {
    let mut broker = with_stalled_subscriber(&format!("{RULES}\ntimeout 1"));
    broker.send_bytes("fast", publishes(100).as_bytes());
    broker.sleep_ms(4900);
    assert!(!broker.is_closed("slow") && broker.receive("fast").is_none());
    broker.sleep_ms(200);
    assert!(broker.is_closed("slow"));
    assert_eq!(broker.receive_all("fast").len(), 100);
}

#[test]
fn over_sockets_nothing_is_lost_and_memory_stays_bounded() {
    const COUNT: usize = 60_000;
    let server = Server::aeddy(&[
        "--client-output-buffer-limit pubsub 1mb 0 0",
        "--channel-policy c slow-subscriber pause-publisher",
    ]);
    let (mut slow, mut fast, mut control) = (server.client(), server.client(), server.client());
    slow.call("SUBSCRIBE c");
    let publisher = std::thread::spawn(move || {
        fast.send_bytes(publishes(COUNT).as_bytes());
        (0..COUNT).for_each(|_| assert_eq!(fast.receive().unwrap(), ":1"));
    });
    wait_until("the publisher is paused", || {
        control.call("INFO streams").info("pubsub_paused_publishers") == "1"
    });
    (0..COUNT)
        .for_each(|number| assert_eq!(slow.receive().unwrap().items()[2].number(), number as i64));
    publisher.join().unwrap();
    assert!(
        control.call("INFO memory").info("used_memory_peak").parse::<usize>().unwrap() < 10 << 20
    );
}

#[test]
fn a_publisher_whose_own_socket_was_full_gets_the_rest_when_it_resumes() {
    let server = Server::aeddy(&["--channel-policy", "c slow-subscriber pause-publisher"]);
    let [mut subscriber, mut publisher, mut admin] = [(); 3].map(|()| server.client());
    let (big, message) = ("x".repeat(20 << 20), "y".repeat(7 << 20));
    subscriber.call("SUBSCRIBE c");
    publisher.send(&["ECHO", &big]);
    for _ in 0..2 {
        publisher.send(&["PUBLISH", "c", &message]);
        subscriber.0.get_ref().peek(&mut [std::mem::MaybeUninit::uninit()]).unwrap();
        wait_until("it has run", || {
            admin.call("INFO stats").info("pubsub_publisher_pauses") != "0"
        });
        subscriber.receive().unwrap();
    }
    assert!(publisher.receive().unwrap().text() == big);
    assert_eq!([publisher.receive().unwrap(), publisher.receive().unwrap()], [":1", ":1"]);
}
