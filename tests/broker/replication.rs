//! Replicas and primaries: aeddy on both sides, and Redis on either.

use crate::differential::seeds;
use crate::generator::Generator;
use crate::journal::{INCIDENTAL, all_data};

use crate::support::client::Client;
use crate::support::server::{Server, peer_program, scratch_dir, wait_until};
use crate::support::value::Value;
use crate::templates::{ALL_TYPES, KEYS, STREAMS, TRANSACTIONS};
use std::io::{BufRead, Write};
use std::net::TcpListener;

pub const PEERS: [&str; 3] = ["redis", "valkey", "redis6"];

/// Random requests of every kind, and values large enough for each of Redis's encodings.
pub fn fill(server: &Server, seed: u64, count: usize) {
    let mut generator = Generator::new(seed, &[&[STREAMS, KEYS, TRANSACTIONS], ALL_TYPES].concat());
    let mut client = server.client();
    // Redis 6.2.6 can trim entries that are above MINID.
    let trims_too_much = info(server, "redis_version") == "6.2.6";
    for request in (0..count).flat_map(|_| generator.requests()) {
        // Nothing may wait, or expire while the two sides are compared.
        let is_unfit = |word: &String| {
            word.contains("EXPIRE")
                || (trims_too_much && word == "MINID")
                || ["BLOCK", "EX", "PX", "EXAT", "PXAT", "SETEX", "PSETEX", "XSETID", "ENTRIESREAD"]
                    .contains(&&**word)
        };
        if !request[0].starts_with(['B', 'b'])
            && !request.iter().any(|word| is_unfit(&word.to_uppercase()))
        {
            client.send(&request);
            assert!(client.receive().is_ok(), "seed {seed}, {request:?}");
        }
    }
    client.call("DISCARD");
    client.call("SELECT 0");
    let numbers = |size: usize| {
        (0..size)
            .map(|n| format!("{0} {0}", (n as i64 - 5).wrapping_pow(n as u32 % 7)))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let long = "compressible ".repeat(2000);
    for (size, name) in [(3, "small"), (60, "middling"), (3000, "large")] {
        for command in ["RPUSH", "SADD", "HSET", "ZADD", "XADD"] {
            let id = if command == "XADD" { "*" } else { "" };
            client.call(&format!("{command} {name}-{command} {id} {}", numbers(size)));
        }
    }
    for request in [
        &format!("SET long '{long}'"),
        &format!("RPUSH small-RPUSH '{long}' x"),
        "HINCRBYFLOAT small-HSET f 1.5",
        "PEXPIREAT long 4000000000000",
        "MSETEX 1 both v PXAT 4000000000000",
        "HGETDEL middling-HSET FIELDS 1 1",
        "XADD trimmed LIMIT 5 MINID ~ 5 * f v",
        "XGROUP CREATE trimmed g 0",
        "XREADGROUP GROUP g c STREAMS trimmed >",
    ] {
        client.call(request);
    }
}

/// What servers of all the versions can say of their data.
fn common_data(server: &Server) -> Vec<Value> {
    let mut client = server.client();
    let mut call = |line: &str| match line.split_once(' ') {
        Some(("PEXPIRETIME", key)) => {
            Value::Line(format!(":{}", client.call(&format!("TTL {key}")).number().signum()))
        }
        Some(("XINFO", rest)) => {
            let key = rest.trim_start_matches("STREAM ").trim_end_matches(" FULL COUNT 0");
            let mut parts = vec![client.call(&format!("XRANGE {key} - +")).to_string()];
            for group in client.call(&format!("XINFO GROUPS {key}")).items() {
                let pending = client
                    .call(&format!("XPENDING {key} '{}' - + 9999", group.field("name").text()));
                parts.push(format!("{} {}", group.field("name"), group.field("pending")));
                parts.extend(
                    pending.items().iter().map(|entry| format!("{:?}", &entry.items()[..2])),
                );
            }
            Value::Line(parts.join(" "))
        }
        // Versions spell a score with different digits.
        Some(("ZRANGE", _)) => {
            let reply = client.call(line);
            let scored = reply.items().chunks(2).map(|pair| {
                format!("{} {}", pair[0], pair[1].text().parse::<f64>().unwrap() + 0.0)
            });
            Value::Line(scored.collect::<Vec<_>>().join(" "))
        }
        _ => client.call(line),
    };
    all_data(&mut call, &["schedule"])
}

pub fn assert_same_data(ours: &Server, theirs: &Server, context: &str) {
    let (ours, theirs) = (common_data(ours), common_data(theirs));
    assert!(ours.len() > 30);
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{context}"));
    assert_eq!(ours.len(), theirs.len(), "{context}");
}

fn exact_data(server: &Server, left_out: &[&str]) -> Vec<Value> {
    let mut client = server.client();
    all_data(|line| client.call(line), &[INCIDENTAL, left_out].concat())
}

pub fn info(server: &Server, field: &str) -> String {
    server.ask("INFO").info(field)
}

pub fn follow(replica: &Server, primary: &Server) {
    assert_eq!(replica.client().call(&format!("REPLICAOF 127.0.0.1 {}", primary.port)), "+OK");
    catch_up(replica, primary);
}

pub fn catch_up(replica: &Server, primary: &Server) {
    wait_until("the replica has caught up", || {
        assert!(!replica.log().contains("No longer following"), "{}", replica.log());
        info(replica, "master_link_status") == "up"
            && ["master_replid", "master_repl_offset"]
                .iter()
                .all(|field| info(replica, field) == info(primary, field))
    });
}

fn durable() -> Server {
    Server::aeddy_in(&scratch_dir(), &["--appendfsync", "no"])
}

#[test]
fn a_chain_of_replicas_ends_equal_in_memory_and_on_disk() {
    for seed in seeds(0..4) {
        let [primary, middle, last] = [
            if seed % 2 == 0 { durable() } else { Server::aeddy(&[]) },
            durable(),
            Server::aeddy(&[]),
        ];
        fill(&middle, seed + 50, 50);
        fill(&primary, seed, 200);
        primary.client().call("XSCHEDULE s IN 900000 f v");
        follow(&middle, &primary);
        std::thread::scope(|scope| {
            let port = primary.port;
            let mut writer = Client::connect(port).unwrap();
            scope.spawn(move || {
                (0..500).for_each(|_| _ = (writer.call("SELECT 1"), writer.call("INCR during")))
            });
            last.client().call(&format!("REPLICAOF 127.0.0.1 {}", middle.port));
        });
        fill(&primary, seed + 100, 600);
        primary.client().call("XSCHEDULE t IN 900000 f v");
        catch_up(&middle, &primary);
        catch_up(&last, &middle);
        let expected = exact_data(&primary, &[]);
        assert!(exact_data(&last, &[]) == expected, "seed {seed}");
        let dir = middle.dir.clone();
        drop(middle);
        assert!(exact_data(&Server::aeddy_in(&dir, &[]), &[]) == expected, "seed {seed}");
    }
}

#[test]
#[ignore = "needs Redis 8.8, Redis 6.2 and Valkey"]
fn random_data_comes_in_by_replication_and_goes_back() {
    for seed in seeds(0..9) {
        let peer = PEERS[seed as usize % 3];
        let diskless = if seed % 2 == 0 { "yes" } else { "no" };
        let (original, ours) =
            (Server::peer_in(&scratch_dir(), peer, &["--repl-diskless-sync", diskless]), durable());
        fill(&original, seed, 300);
        follow(&ours, &original);
        fill(&original, seed + 100, 1000);
        (0..2).for_each(|_| _ = original.client().call("XADD once IDMP p i * f v"));
        catch_up(&ours, &original);
        assert_same_data(&ours, &original, &format!("{peer}, seed {seed}"));

        ours.client().call("REPLICAOF NO ONE");
        let back = Server::peer_in(&scratch_dir(), "redis", &[]);
        follow(&back, &ours);
        fill(&ours, seed + 200, 500);
        catch_up(&back, &ours);
        assert_same_data(&back, &ours, &format!("back, seed {seed}"));
    }
}

fn survive_cuts(primary: &Server, replica: &Server) {
    fill(primary, 1, 50);
    follow(replica, primary);
    let mut writer = primary.client();
    let batch = "MULTI\r\nXADD load * f v\r\nINCR count\r\nEXEC\r\n".repeat(20);
    for cuts in 1..=2 {
        writer.send_bytes(batch.as_bytes());
        assert_eq!(replica.client().call("CLIENT KILL TYPE master"), ":1");
        (0..80).for_each(|_| _ = writer.receive());
        wait_until("it has resumed", || {
            writer.call("XADD load * f v");
            info(primary, "sync_partial_ok") == cuts.to_string()
                && info(replica, "master_link_status") == "up"
        });
    }
    assert_eq!(writer.call("WAIT 1 0"), ":1");
    assert_eq!(info(primary, "sync_full"), "1");
    assert_same_data(replica, primary, "after the cuts");
}

#[test]
fn a_link_cut_under_load_resumes() {
    survive_cuts(&durable(), &durable());
}

#[test]
#[ignore = "needs Redis 8.8"]
fn a_link_to_or_from_redis_resumes() {
    let redis = || Server::peer_in(&scratch_dir(), "redis", &[]);
    survive_cuts(&redis(), &durable());
    survive_cuts(&durable(), &redis());
}

#[test]
#[ignore = "needs Redis 8.8"]
fn what_policies_do_reaches_redis_and_so_does_a_snapshot_for_redis_cli() {
    let policies = [
        "--group-policy",
        "jobs g redeliver-after 20ms max-deliveries 2",
        "--stream-policy",
        "short max-len 2",
        "--channel-policy",
        "c archive kept",
    ];
    let (primary, redis) =
        (Server::aeddy(&policies), Server::peer_in(&scratch_dir(), "redis", &[]));
    follow(&redis, &primary);
    let (mut client, mut listener) = (primary.client(), redis.client());
    listener.call("SUBSCRIBE c");
    for request in [
        "XGROUP CREATE jobs g 0 MKSTREAM",
        "XSCHEDULE jobs IN 10 f v",
        "XSCHEDULE jobs IN 900000 f later",
        "PUBLISH c m",
        "SET brief v PX 1",
    ] {
        client.call(request);
    }
    (0..9).for_each(|_| _ = client.call("XADD short * f v"));
    (0..2).for_each(|_| _ = client.call("XREADGROUP GROUP g w BLOCK 0 STREAMS jobs >"));
    wait_until("the policies have acted", || {
        client.call("XLEN jobs:dead") == ":1" && client.call("XLEN short") == ":2"
    });
    catch_up(&redis, &primary);
    assert_eq!(listener.receive().unwrap(), "['message' 'c' 'm']");
    assert_eq!(
        exact_data(&redis, &["schedule", "active-time"]),
        exact_data(&primary, &["schedule", "active-time"])
    );
    assert_eq!(info(&redis, "unexpected_error_replies"), "0");

    let last = Server::aeddy(&[]);
    follow(&last, &redis);
    let ticket = client.call("XSCHEDULED jobs").items()[0].items()[0].text();
    client.call("XSCHEDULE jobs IN 900000 f instead");
    assert_eq!(client.call(&format!("XUNSCHEDULE jobs {ticket}")), ":1");
    catch_up(&last, &primary);

    let dir = scratch_dir();
    let mut cli = std::process::Command::new(peer_program("redis-cli"));
    crate::frameworks::succeed(
        cli.args(["-p", &primary.port.to_string(), "--rdb", "dump.rdb"]).current_dir(dir.path()),
    );
    let copy = Server::aeddy_in(&dir, &[]);
    assert_eq!(exact_data(&copy, &[]), exact_data(&primary, &[]));
    assert_eq!(copy.client().call("XSCHEDULED jobs").items().len(), 1);
}

#[test]
fn a_replica_changes_nothing_by_itself_until_it_is_promoted() {
    let (primary, replica) = (
        Server::aeddy(&[]),
        Server::aeddy(&["--stream-policy", "s max-len 1", "--channel-policy", "c archive kept"]),
    );
    let (mut waiter, mut client) = (replica.client(), replica.client());
    waiter.send(&["BLPOP", "l", "0"]);
    wait_until("it waits", || info(&replica, "blocked_clients") == "1");
    follow(&replica, &primary);
    assert!(waiter.receive().unwrap().text().starts_with("UNBLOCKED"));
    client.send(&["XREAD", "BLOCK", "0", "STREAMS", "s", "0"]);
    primary.client().send_bytes(b"MULTI\r\nXADD s 1 f v\r\nXADD s 2 f v\r\nSET k v PX 50\r\nXSCHEDULE due IN 50 f v\r\nCLIENT PAUSE 900000 WRITE\r\nEXEC\r\n");
    assert_eq!(client.receive().unwrap().items()[0].items()[1].items().len(), 2);
    wait_until("the key looks expired", || client.call("GET k") == "$-1");
    assert_eq!(
        [client.call("DBSIZE"), client.call("XLEN s"), client.call("XLEN due")],
        [":2", ":2", ":0"]
    );
    for request in ["SET k v", "XREADGROUP GROUP g c STREAMS s >", "PUBLISH c m"] {
        assert!(client.call(request).text().starts_with("READONLY"), "{request}");
    }
    #[cfg(feature = "lua")]
    assert!(client.call(r#"EVAL "redis.call('del', 's')" 0"#).text().starts_with("READONLY"));
    client.call("REPLICAOF NO ONE");
    wait_until("it has taken over", || {
        client.call("XLEN s") == ":1"
            && client.call("XLEN due") == ":1"
            && info(&replica, "expired_keys") == "1"
    });
}

#[test]
fn writers_can_wait_for_replicas_and_insist_on_them() {
    let secret = ["--requirepass", "secret", "--min-replicas-to-write", "1"];
    let (primary, replica) = (
        Server::aeddy(&secret),
        Server::aeddy_in(&scratch_dir(), &["--replica-serve-stale-data", "no"]),
    );
    let (mut writer, mut reader) = (primary.client(), replica.client());
    writer.call("AUTH secret");
    assert!(writer.call("SET k v").text().starts_with("NOREPLICAS"));
    assert_eq!(writer.call("WAIT 1 5"), ":0");
    reader.call(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
    wait_until("it is refused", || replica.log().contains("NOAUTH"));
    assert!(reader.call("GET k").text().starts_with("MASTERDOWN"));
    reader.call("CONFIG SET masterauth secret");
    assert_eq!(writer.call("WAIT 1 0"), ":1");
    for n in 0..20 {
        writer.call(&format!("SET k {n}"));
        assert_eq!(writer.call("WAIT 1 0"), ":1");
        assert_eq!(reader.call("GET k").text(), n.to_string());
    }
    assert_eq!(writer.call("WAITAOF 0 1 0"), "[:0 :1]");
    assert_eq!(
        writer.call("ROLE").items()[2].items()[0].items()[1].text(),
        replica.port.to_string()
    );
    assert!(!replica.log().contains("secret"));
}

#[test]
fn a_replica_that_stalls_is_dropped_and_one_that_lags_past_the_backlog_starts_over() {
    let primary = Server::aeddy(&[
        "--client-output-buffer-limit",
        "replica 1mb 0 0",
        "--repl-backlog-size",
        "1000",
    ]);
    let (mut stalled, mut writer, mut line) = (primary.client(), primary.client(), String::new());
    stalled.send(&["PSYNC", "?", "-1"]);
    stalled.0.read_line(&mut line).unwrap();
    let set = format!("SET k {}", "x".repeat(100_000));
    wait_until("it is dropped", || {
        writer.call(&set) == "+OK" && info(&primary, "connected_slaves") == "0"
    });
    let name = line.split(' ').nth(1).unwrap();
    assert!(primary.client().call(&format!("PSYNC {name} 1")).text().starts_with("FULLRESYNC"));
}

/// Plays a primary that sends `snapshot` and `changes`, to a replica that has one key of its own.
fn after_hearing(snapshot: &[u8], changes: &[u8], has_ended: impl Fn(&Server) -> bool) -> Server {
    let (listener, replica) = (TcpListener::bind("127.0.0.1:0").unwrap(), durable());
    replica.client().call("SET old 1");
    replica
        .client()
        .call(&format!("REPLICAOF 127.0.0.1 {}", listener.local_addr().unwrap().port()));
    let start =
        format!("+OK\r\n+OK\r\n\n+FULLRESYNC {} 0\r\n\n${}\r\n", "a".repeat(40), snapshot.len());
    let mut link = listener.accept().unwrap().0;
    link.write_all(&[start.as_bytes(), snapshot, changes].concat()).unwrap();
    wait_until("it has ended", || has_ended(&replica));
    replica
}

#[test]
fn a_failed_sync_leaves_the_old_data_and_a_strange_command_stops_the_link() {
    let snapshot = |checksum: u8| {
        [&b"REDIS0011\x01\x05empty\x00\x00\x03new\x011\xff"[..], &[checksum; 8]].concat()
    };
    let replica =
        after_hearing(&snapshot(1), b"", |replica| replica.log().contains("checksum is wrong"));
    assert_eq!(replica.client().call("KEYS *"), "['old']");

    let changes = b"*2\r\n$4\r\nINCR\r\n$3\r\nnew\r\n*2\r\n$5\r\nPFADD\r\n$1\r\nh\r\n*2\r\n$4\r\nINCR\r\n$3\r\nnew\r\n";
    let replica = after_hearing(&snapshot(0), changes, |replica| {
        replica.log().contains("No longer following")
    });
    assert_eq!(replica.client().call("MGET old new"), "[$-1 '2']");
    assert!(info(&replica, "master_link_stopped").contains("PFADD h"));
    assert_eq!(
        [info(&replica, "master_link_status"), info(&replica, "slave_priority")],
        ["down", "0"]
    );
}

#[cfg(feature = "tls")]
#[test]
fn a_link_can_be_encrypted() {
    let (dirs, port) =
        ([scratch_dir(), scratch_dir()], crate::support::server::free_port().to_string());
    crate::support::tls::make_certificates(dirs[0].path());
    for name in ["ca", "cert", "key"] {
        std::fs::copy(dirs[0].path().join(name), dirs[1].path().join(name)).unwrap();
    }
    let start = |dir, arguments: &[&str]| {
        Server::aeddy_in(dir, &[&crate::support::tls::FILES, arguments].concat())
    };
    let primary = start(&dirs[0], &["--tls-port", &port]);
    fill(&primary, 0, 10);
    let replica = start(&dirs[1], &["--tls-replication", "yes", "--replicaof", "127.0.0.1", &port]);
    catch_up(&replica, &primary);
    assert_same_data(&replica, &primary, "over TLS");
}

#[test]
fn a_planned_stop_waits_for_a_replica_that_lags_and_can_be_called_off() {
    let (mut primary, replica) = (Server::aeddy(&[]), Server::aeddy(&[]));
    follow(&replica, &primary);
    // SAFETY: `kill` takes no pointers, and the process is this test's own child.
    let signal = |signal| unsafe { libc::kill(replica.process.id() as i32, signal) };
    signal(libc::SIGSTOP);
    let (mut writer, add) = (primary.client(), format!("XADD s * f {}", "x".repeat(100_000)));
    (0..300).for_each(|_| _ = writer.call(&add));
    writer.send(&["SHUTDOWN"]);
    wait_until("it waits", || primary.client().call("SHUTDOWN ABORT") == "+OK");
    assert!(writer.receive().unwrap().is_error());

    let mut operator = primary.client();
    operator.call("CLIENT PAUSE 1000000 WRITE");
    writer.send_bytes(b"SHUTDOWN\r\nSET k v\r\n");
    wait_until("it waits, paused", || operator.call("SHUTDOWN ABORT") == "+OK");
    assert!(writer.receive().unwrap().is_error());
    assert_eq!(operator.call("EXISTS k"), ":0");
    operator.call("CLIENT UNPAUSE");
    assert_eq!(writer.receive().unwrap(), "+OK");

    writer.send(&["SHUTDOWN"]);
    wait_until("it waits again", || primary.log().matches("Waiting up to").count() == 3);
    signal(libc::SIGCONT);
    assert!(primary.process.wait().unwrap().success());
    assert_eq!(replica.client().call("XLEN s"), ":300");
}

#[test]
fn a_replica_in_the_middle_gives_no_copy_while_its_own_link_is_down() {
    let [primary, middle, last] = [(); 3].map(|()| Server::aeddy(&[]));
    follow(&middle, &primary);
    let (mut writer, mut cutter) = (primary.client(), middle.client());
    writer.send_bytes(b"SELECT 5\r\nSET a 1\r\n");
    wait_until("it has the key", || info(&middle, "master_repl_offset") != "0");
    // The snapshot is asked for while the link is up, and could only begin when it is down.
    let mut asker = middle.client();
    let requests = "CONFIG SET masterauth wrong\r\nPSYNC ? -1\r\nCLIENT KILL TYPE master\r\n";
    asker.send_bytes(requests.as_bytes());
    wait_until("the link is down", || info(&middle, "master_link_status") == "down");
    assert_eq!(info(&middle, "sync_full"), "0");
    cutter.call("CONFIG SET masterauth ''");
    follow(&last, &middle);
    writer.send(&["SET", "b", "1"]);
    wait_until("both keys are in their database", || {
        last.client().call("INFO keyspace").text().contains("db5:keys=2")
    });
}
