//! The public API: direct calls, handles, and how they meet clients on sockets.

use crate::frameworks::succeed;
use crate::support::client::{Client, PATIENCE};
use crate::support::server::{scratch_dir, wait_until};
use aeddy::{Broker, Commands, Config, Error, Reply, StartError, StreamId};
use std::fs;
use std::os::fd::AsRawFd;
use std::process::Command;
use std::thread;
use std::time::Duration;

fn on_any_port() -> Config {
    Config::in_memory().listening_on(([127, 0, 0, 1], 0))
}

fn info(broker: &mut impl Commands, field: &str) -> String {
    let Ok(Reply::Bytes(text)) = broker.call(&["INFO"]) else { panic!("no INFO") };
    crate::support::value::Value::Bulk(b'$', text).info(field)
}

fn use_streams(broker: &mut impl Commands) {
    assert!(broker.create_group("s", "g").unwrap() && !broker.create_group("s", "g").unwrap());
    let ids =
        [1, 2, 3].map(|number| broker.append("s", &[("n", [number]), ("\0", [255])]).unwrap());
    let ids_of =
        |entries: Vec<aeddy::Entry>| entries.iter().map(|entry| entry.id).collect::<Vec<_>>();
    assert_eq!(ids_of(broker.range("s", .., usize::MAX).unwrap()), ids);
    assert_eq!(ids_of(broker.range("s", ids[1]..ids[2], 9).unwrap()), [ids[1]]);
    assert_eq!(broker.range("s", .., 0).unwrap(), []);

    let batch = broker.read_group("s", "g", "w", 2, Duration::ZERO).unwrap();
    assert_eq!(
        (batch[1].get("n"), batch[1].get("\0"), batch.len()),
        (Some(&[2][..]), Some(&[255][..]), 2)
    );
    assert_eq!(ids_of(broker.read_group("s", "g", "w", 2, Duration::MAX).unwrap()), [ids[2]]);
    assert_eq!(broker.read_group("s", "g", "w", 2, Duration::from_micros(1)).unwrap(), []);
    assert_eq!(broker.acknowledge("s", "g", &[ids[0], StreamId::MAX]).unwrap(), 1);

    assert!(
        matches!(broker.call(&["INCR", "s"]), Err(Error::Refused(text)) if text.starts_with("WRONGTYPE"))
    );
    for line in ["subscribe c", "HELLO 3", "CLIENT REPLY OFF", ""] {
        assert!(matches!(
            broker.call(&line.split_whitespace().collect::<Vec<_>>()),
            Err(Error::Refused(_))
        ));
    }
    assert_eq!(broker.call(&["MGET", "k"]).unwrap(), Reply::Array(vec![Reply::Null]));
}

#[test]
fn the_same_calls_work_directly_and_through_a_handle() {
    let (mut direct, spawned) =
        (Broker::start(Config::in_memory()).unwrap(), Broker::spawn(Config::in_memory()).unwrap());
    use_streams(&mut direct);
    use_streams(&mut spawned.handle());
    assert_eq!((direct.tcp_address(), spawned.tcp_address()), (None, None));
    assert!(matches!(direct.handle().publish("c", "m"), Err(Error::OwnThread)));
}

#[test]
fn calls_and_sockets_see_each_other() {
    let broker = Broker::spawn(on_any_port()).unwrap();
    let (mut handle, mut socket) =
        (broker.handle(), Client::connect(broker.tcp_address().unwrap().port()).unwrap());
    let mut subscription = handle.subscribe(&["a"], &["b*"]).unwrap();
    assert_eq!([socket.call("PUBLISH a 1"), socket.call("PUBLISH bc 2")], [":1", ":1"]);
    let [first, second] = [(); 2].map(|()| subscription.receive(PATIENCE).unwrap().unwrap());
    assert_eq!(
        (first.pattern, second.pattern, second.channel, second.payload),
        (None, Some(b"b*".into()), b"bc".into(), b"2".into())
    );
    assert_eq!(subscription.receive(Duration::from_millis(1)).unwrap(), None);
    drop(subscription);
    wait_until("the subscription has ended", || socket.call("PUBSUB NUMPAT") == ":0");

    socket.call("SUBSCRIBE c");
    assert_eq!(handle.publish("c", "3").unwrap(), 1);
    assert_eq!(socket.receive().unwrap(), "['message' 'c' '3']");
}

#[test]
fn a_host_can_drive_it_from_its_own_poll() {
    let mut broker = Broker::start(on_any_port()).unwrap();
    let (port, mut handle) = (broker.tcp_address().unwrap().port(), broker.handle());
    let others = thread::spawn(move || {
        assert_eq!(Client::connect(port).unwrap().call("BLPOP nothing 0.01"), "*-1");
        handle.call(&["SHUTDOWN"])
    });
    loop {
        let mut descriptor =
            libc::pollfd { fd: broker.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one whole `pollfd`.
        unsafe { libc::poll(&raw mut descriptor, 1, broker.next_turn_in().as_millis() as i32) };
        if let Err(error) = broker.turn(Duration::ZERO) {
            break assert!(matches!(error, Error::Closed));
        }
    }
    assert!(matches!(others.join().unwrap(), Err(Error::Closed)));
}

#[test]
fn what_a_call_has_confirmed_is_on_disk_and_a_folder_has_one_broker() {
    let dir = scratch_dir();
    let mut broker = Broker::start(Config::durable(dir.path())).unwrap();
    let id = broker.append("s", &[("f", "v")]).unwrap();
    let synced = broker.call(&["WAITAOF", "0", "0", "0"]).unwrap();
    assert_eq!(synced, Reply::Array(vec![Reply::Integer(1), Reply::Integer(0)]));
    assert!(matches!(Broker::spawn(Config::durable(dir.path())), Err(StartError::Data(_))));
    drop(broker);
    let again = Broker::spawn(Config::durable(dir.path())).unwrap();
    assert_eq!(again.handle().range("s", .., 9).unwrap()[0].id, id);
    again.stop().unwrap();
}

#[test]
fn stopping_ends_every_wait_and_reports_a_failed_save() {
    let dir = scratch_dir();
    let broker = Broker::spawn(Config::durable(dir.path()).with("appendonly no").unwrap()).unwrap();
    let mut handle = broker.handle();
    let mut subscription = handle.subscribe(&["c"], &[]).unwrap();
    thread::scope(|scope| {
        let shared = &handle.clone();
        let waiter = shared.clone();
        let waiter = scope.spawn(move || { waiter }.call(&["BLPOP", "l", "0"]));
        wait_until("it blocks", || info(&mut handle, "blocked_clients") == "1");
        fs::remove_dir_all(dir.path()).unwrap();
        assert!(matches!(broker.stop(), Err(Error::Io(_))));
        assert!(matches!(waiter.join().unwrap(), Err(Error::Closed)));
    });
    assert!(matches!(subscription.receive(PATIENCE), Err(Error::Closed)));
    assert!(matches!(handle.publish("c", "m"), Err(Error::Closed)));
}

#[test]
fn a_subscription_is_under_the_same_limits_and_policies() {
    let settings = "client-output-buffer-limit pubsub 100kb 0 0\nchannel-policy kept slow-subscriber pause-publisher";
    let broker = Broker::spawn(Config::in_memory().with(settings).unwrap()).unwrap();
    let mut handle = broker.handle();
    let [mut lossy, mut kept] =
        ["lossy", "kept"].map(|name| handle.subscribe(&[name], &[]).unwrap());
    assert!((0..1000).any(|_| handle.publish("lossy", [0; 1000]).unwrap() == 0));
    assert!((0..1000).any(|_| lossy.receive(PATIENCE).is_err()));

    let mut publisher = handle.clone();
    let publisher = thread::spawn(move || {
        (0..20_000).all(|number| publisher.publish("kept", format!("{number:0100}")).is_ok())
    });
    wait_until("the publisher waits", || info(&mut handle, "pubsub_paused_publishers") == "1");
    for number in 0..20_000 {
        assert_eq!(
            kept.receive(PATIENCE).unwrap().unwrap().payload,
            format!("{number:0100}").as_bytes()
        );
    }
    assert!(publisher.join().unwrap());
}

#[test]
fn many_threads_lose_no_call_and_a_killed_handle_reconnects() {
    let broker =
        Broker::spawn(Config::in_memory().with("busy-poll 50us\nmaxclients 20").unwrap()).unwrap();
    let mut handle = broker.handle();
    thread::scope(|scope| {
        let count = || {
            let mut own = handle.clone();
            (0..1000).for_each(|_| drop(own.call(&["INCR", "n"]).unwrap()));
        };
        (0..8).for_each(|_| _ = scope.spawn(count));
    });
    assert_eq!(handle.call(&["GET", "n"]).unwrap(), Reply::Bytes(b"8000".into()));
    broker.handle().call(&["CLIENT", "KILL", "TYPE", "normal"]).unwrap();
    assert!(matches!(handle.call(&["PING"]), Err(Error::Closed)) && handle.call(&["PING"]).is_ok());
    let subscriptions: Vec<_> = (0..30).map(|_| handle.subscribe(&["c"], &[])).collect();
    assert!(subscriptions.iter().all(Result::is_ok), "maxclients is for sockets");
}

#[test]
fn a_broker_in_memory_leaves_the_working_directory_alone() {
    let mut broker = Broker::start(Config::in_memory()).unwrap();
    assert!(
        matches!(broker.call(&["SAVE"]), Err(Error::Refused(text)) if text.contains("no folder"))
    );
}

#[test]
fn a_direct_call_sees_what_came_due_and_shutdown_releases_other_threads() {
    let mut broker = Broker::start(Config::in_memory()).unwrap();
    broker.call(&["XSCHEDULE", "s", "IN", "2", "f", "v"]).unwrap();
    thread::sleep(Duration::from_millis(5));
    assert_eq!(broker.call(&["XLEN", "s"]).unwrap(), Reply::Integer(1));
    let mut handle = broker.handle();
    assert!(broker.call(&["SHUTDOWN"]).is_err() && broker.turn(Duration::ZERO).is_err());
    let call = thread::spawn(move || handle.call(&["PING"]));
    assert!(matches!(call.join().unwrap(), Err(Error::Closed)));
}

#[test]
fn a_subscriber_that_reads_slowly_is_not_taken_for_stuck() {
    let rules = "client-output-buffer-limit pubsub 0 400kb 1\nchannel-policy c slow-subscriber pause-publisher";
    let broker = Broker::spawn(Config::in_memory().with(rules).unwrap()).unwrap();
    let (mut handle, message) = (broker.handle(), "x".repeat(1000));
    let mut subscription = handle.subscribe(&["c"], &[]).unwrap();
    let publisher =
        thread::spawn(move || (0..2000).all(|_| handle.publish("c", &message).unwrap() == 1));
    for number in 0..2000 {
        assert!(subscription.receive(Duration::from_secs(30)).unwrap().is_some());
        thread::sleep(Duration::from_millis(if number < 30 { 50 } else { 0 }));
    }
    assert!(publisher.join().unwrap());
}

#[test]
fn the_loop_is_pinned_and_its_helpers_are_not() {
    let dir = scratch_dir();
    let own = fs::read_to_string("/proc/self/status").unwrap();
    let cores = |status: &str| {
        status
            .lines()
            .find_map(|line| line.strip_prefix("Cpus_allowed_list:\t"))
            .unwrap()
            .to_owned()
    };
    let first: String = cores(&own).chars().take_while(char::is_ascii_digit).collect();
    let server = crate::support::server::Server::aeddy_in(&dir, &["--server-cpulist", &first]);
    server.client().call("SET k v");
    let mut threads: Vec<_> = fs::read_dir(format!("/proc/{}/task", server.process.id()))
        .unwrap()
        .map(|task| fs::read_to_string(task.unwrap().path().join("status")).unwrap())
        .collect();
    threads.sort();
    assert_eq!([cores(&threads[0]), cores(&threads[1])], [first, cores(&own)]);
    assert!(matches!(
        Broker::spawn(Config::in_memory().with("server-cpulist 1023").unwrap()),
        Err(StartError::Setting { .. })
    ));
}

#[test]
#[ignore = "needs git, and builds the crate again"]
fn another_crate_runs_the_readmes_example() {
    let (dir, root) = (tempfile::tempdir().unwrap(), env!("CARGO_MANIFEST_DIR"));
    let example = include_str!("../../README.md")
        .split("```rust\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let dependency = format!("aeddy = {{ git = 'file://{root}', default-features = false }}");
    fs::create_dir(dir.path().join("src")).unwrap();
    fs::write(dir.path().join("src/main.rs"), example).unwrap();
    fs::write(
        dir.path().join("Cargo.toml"),
        format!("[package]\nname = 'host'\nedition = '2024'\n[dependencies]\n{dependency}"),
    )
    .unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    let output = succeed(
        cargo.args(["run", "--quiet"]).current_dir(dir.path()).env_remove("CARGO_TARGET_DIR"),
    );
    assert_eq!(output, "resize\n");
}
