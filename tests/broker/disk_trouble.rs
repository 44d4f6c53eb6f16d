//! What waits for the disk, and what happens when it is slow, full or failing.

use crate::disk::SimulatedDisk;
use crate::restart::{finish_background_work, start};
use crate::simulation::{START_MS, Simulation};
use crate::support::server::{Server, scratch_dir};
use std::cell::Cell;
use std::rc::Rc;

/// The helpers work only while the switch is on. It starts off.
fn with_slow_disk(disk: &SimulatedDisk, directives: &str) -> (Simulation, Rc<Cell<bool>>) {
    let switch = Rc::new(Cell::new(false));
    let gate = switch.clone();
    (Simulation::on_disk(disk, directives, START_MS, move |_| gate.get()).unwrap(), switch)
}

fn assert_pubsub_works(broker: &mut Simulation) {
    broker.call("listener", "SUBSCRIBE c");
    assert_eq!(broker.call("speaker", "PUBLISH c m"), ":1");
    assert_eq!(broker.receive("listener").unwrap(), "['message' 'c' 'm']");
}

#[test]
fn whatever_shows_a_write_waits_for_its_sync_and_pubsub_does_not() {
    let (mut broker, disk_works) = with_slow_disk(&SimulatedDisk::new(), "");
    broker.send("woken", "XREAD BLOCK 0 STREAMS s $");
    broker.send_bytes("writer", b"XADD s 1-1 f v\r\n");
    broker.send_bytes("writer", b"PING\r\nQUIT\r\n");
    broker.send("reader", "XLEN s");
    assert_pubsub_works(&mut broker);
    assert_eq!(
        ["woken", "writer", "reader"].map(|name| broker.await_reply(name)),
        [None, None, None]
    );

    disk_works.set(true);
    assert_eq!(broker.await_reply("woken").unwrap(), "[['s' [['1-1' ['f' 'v']]]]]");
    assert_eq!(broker.receive_all("writer"), ["'1-1'", "+PONG", "+OK"]);
    assert!(broker.receive("reader").unwrap() == ":1" && broker.is_closed("writer"));
}

#[test]
fn one_sync_serves_all_who_came_while_the_last_one_ran() {
    let disk = SimulatedDisk::new();
    let (mut broker, disk_works) = with_slow_disk(&disk, "");
    let before = disk.machine().syncs;
    (0..50).for_each(|client| broker.send(&client.to_string(), "XADD s * f v"));
    disk_works.set(true);
    assert!((0..50).all(|client| broker.await_reply(&client.to_string()).is_some()));
    assert_eq!(disk.machine().syncs - before, 2);
}

#[test]
fn everysec_syncs_once_a_second_and_waitaof_asks_for_one_sooner() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, "appendfsync everysec");
    let before = disk.machine().syncs;
    for _ in 0..55 {
        broker.given("XADD s * f v");
        broker.sleep_ms(100);
    }
    assert_eq!(disk.machine().syncs - before, 5);
    assert_eq!(broker.ask("WAITAOF 0 0 0"), "[:0 :0]");
    broker.send("admin", "WAITAOF 1 0 0");
    broker.sleep_ms(2);
    assert_eq!(broker.receive("admin").unwrap(), "[:1 :0]");
    assert_eq!(
        start(&disk.after_power_cut(&mut fastrand::Rng::with_seed(1)), "").ask("XLEN s"),
        ":55"
    );

    broker.send("admin", "WAITAOF 1 1 30");
    broker.sleep_ms(29);
    assert_eq!(broker.receive("admin"), None);
    broker.sleep_ms(1);
    assert_eq!(broker.receive("admin").unwrap(), "[:1 :0]");
}

#[test]
fn a_slow_disk_stops_writers_being_read_and_nobody_else() {
    let (mut broker, disk_works) = with_slow_disk(&SimulatedDisk::new(), "appendfsync everysec");
    let (writer, reader, body) = (broker.id("writer"), broker.id("reader"), "x".repeat(1 << 20));
    let mut megabytes = 0;
    while !broker.engine.must_wait(writer) {
        broker.send_words("writer", &["XADD", "s", "MAXLEN", "1", "*", "f", &body]);
        megabytes += 1;
        assert!(megabytes <= 32);
    }
    assert!(broker.call("reader", "XLEN s") == ":1" && !broker.engine.must_wait(reader));
    disk_works.set(true);
    broker.settle();
    assert!(!broker.engine.must_wait(writer));
}

#[test]
fn a_full_disk_refuses_writes_before_they_change_anything_until_space_returns() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, "stream-policy old max-age 1s");
    broker
        .given("XADD old * f v\nXADD brief 1 f v\nPEXPIRE brief 500\nXGROUP CREATE s g 0 MKSTREAM");
    disk.machine().is_full = true;
    let confirmed =
        (0..).take_while(|_| !broker.ask("XADD s * field value").is_error()).count() as i64;
    let refusal = "MISCONF Errors writing to the AOF file: no storage space";
    for request in [
        "XADD new * field value",
        "XREADGROUP GROUP g w STREAMS s >",
        "XTRIM s MAXLEN 0 KEEPREF KEEPREF KEEPREF",
    ] {
        assert_eq!(broker.ask(request).text(), refusal);
    }
    broker.given("MULTI\nPUBLISH c m\nXADD new * field value");
    assert_eq!(
        broker.ask("EXEC").text(),
        format!("EXECABORT Transaction discarded because of: {refusal}")
    );
    broker.given("BGREWRITEAOF");
    broker.sleep_ms(3000);
    assert_eq!(
        ["XLEN s", "EXISTS new", "EXISTS brief"].map(|request| broker.ask(request).number()),
        [confirmed, 0, 0]
    );
    assert_eq!(
        ["aof_last_write_status", "aof_last_bgrewrite_status"].map(|field| broker.info(field)),
        ["err", "err"]
    );
    assert_pubsub_works(&mut broker);

    disk.machine().is_full = false;
    broker.given("XADD s * field value\nBGREWRITEAOF");
    finish_background_work(&mut broker);
    assert_eq!(
        ["aof_last_write_status", "aof_last_bgrewrite_status"].map(|field| broker.info(field)),
        ["ok", "ok"]
    );
    assert_eq!(start(&disk.after_kill(), "").ask("XLEN s").number(), confirmed + 1);
}

#[test]
fn a_write_that_the_disk_rejects_is_confirmed_only_once_it_is_stored() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, "appendfsync no");
    disk.machine().fails_writes = true;
    broker.send("first", "XADD s 1-1 f v");
    assert!(broker.call("second", "XADD s 2-1 f v").text().starts_with("MISCONF"));
    broker.sleep_ms(1000);
    assert_eq!(broker.receive("first"), None);
    assert_pubsub_works(&mut broker);
    disk.machine().fails_writes = false;
    broker.sleep_ms(100);
    assert_eq!(broker.receive("first").unwrap(), "'1-1'");
    assert_eq!(start(&disk.after_kill(), "").ask("XLEN s"), ":1");
}

#[test]
fn a_failed_sync_confirms_nothing_is_not_tried_again_and_ends_the_serving_of_keys() {
    for request in ["XADD s 1-1 f v\r\n", "XADD s 1-1 f v\r\nCONFIG SET appendonly no\r\n"] {
        let disk = SimulatedDisk::new();
        let mut broker = start(&disk, "");
        broker.send("waiter", "XREAD BLOCK 0 STREAMS other $");
        disk.machine().fails_syncs = true;
        broker.send_bytes("writer", request.as_bytes());
        assert!(broker.await_reply("writer").is_none() && broker.is_closed("writer"));

        disk.machine().fails_syncs = false;
        let steps = disk.machine().steps;
        broker.sleep_ms(5000);
        let replies = [
            broker.receive("waiter").unwrap(),
            broker.ask("XLEN s"),
            broker.ask("XADD t * f v"),
            broker.ask("SAVE"),
        ];
        assert!(
            replies
                .iter()
                .all(|reply| reply.text().starts_with("MISCONF A sync of the log failed")),
            "{replies:?}"
        );
        assert_pubsub_works(&mut broker);
        assert!(broker.engine.close().is_err());
        assert_eq!(disk.machine().steps, steps);
    }
}

#[test]
fn with_snapshots_only_a_failed_one_stops_writes_and_shutdown() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, "appendonly no\nsave 1 1");
    disk.machine().is_full = true;
    broker.given("XADD s * f v");
    broker.sleep_ms(1500);
    assert!(
        broker
            .ask("XADD s * f v")
            .text()
            .starts_with("MISCONF Writes are refused because snapshots are failing")
    );
    assert_eq!(broker.ask("SHUTDOWN"), "-ERR Errors trying to SHUTDOWN. Check logs.");
    assert!(disk.files().is_empty());
    disk.machine().is_full = false;
    broker.sleep_ms(10_000);
    broker.given("XADD s * f v");
}

/// A limit on the size of files is the one way to a really full disk that needs no privileges.
#[test]
fn the_real_program_survives_a_file_that_cannot_grow() {
    let (mut server, request) =
        (Server::aeddy_limited("-f 1024"), format!("XADD s * f {}", "x".repeat(10_000)));
    let mut client = server.client();
    let confirmed = (0..1000).take_while(|_| !client.call(&request).is_error()).count() as i64;
    assert!(confirmed > 20 && client.call(&request).text().contains("File too large"));
    assert_eq!(client.call("XLEN s").number(), confirmed);
    server.signal(libc::SIGKILL);
    assert_eq!(Server::aeddy_in(&server.dir, &[]).client().call("XLEN s").number(), confirmed);
}

#[test]
fn a_writer_that_was_paused_for_the_disk_is_read_again() {
    let (server, body) = (Server::aeddy_in(&scratch_dir(), &[]), "x".repeat(33 << 20));
    let mut writer = server.client();
    (0..2).for_each(|_| writer.send(&["XADD", "s", "*", "f", &body]));
    writer.send(&["XLEN", "s"]);
    assert_eq!([(); 3].map(|()| writer.receive().unwrap())[2], ":2");
}

#[test]
fn a_request_that_journals_far_more_than_it_holds_is_refused_whole() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, "");
    let keys: Vec<_> = (0..2000).map(|key| format!("k{key}")).collect();
    keys.iter().for_each(|key| {
        broker.given(&format!("XGROUP CREATE {key} g 0 MKSTREAM\nXADD {key} * f v"))
    });
    broker.send_bytes(
        "filler",
        format!("XGROUP CREATE s g 0 MKSTREAM\r\n{}", "XADD s * f v\r\n".repeat(30_000)).as_bytes(),
    );
    broker.given("BGREWRITEAOF");
    finish_background_work(&mut broker);

    disk.machine().is_full = true;
    let wide_read = format!(
        "XREADGROUP GROUP g w COUNT 1 STREAMS {} {}",
        keys.join(" "),
        "> ".repeat(keys.len())
    );
    assert!(broker.ask(&wide_read).text().starts_with("MISCONF"));
    broker.given("MULTI\nXADD t * f v\nXREADGROUP GROUP g w STREAMS s >");
    assert!(broker.ask("EXEC").text().starts_with("EXECABORT"));
    assert_eq!(broker.ask("EXISTS t"), ":0");
}

#[test]
fn cron_asks_a_full_disk_once_a_tick() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, "stream-policy * max-len 5");
    disk.machine().is_full = true;
    assert!(
        (0..).take_while(|key| !broker.ask(&format!("XADD {key:0>300} * f v")).is_error()).count()
            > 100
    );
    while !broker.ask("XADD s * f v").is_error() {}
    let steps = disk.machine().steps;
    broker.engine.cron();
    assert!(disk.machine().steps - steps <= 4);
}
