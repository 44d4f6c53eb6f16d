//! Starting from the files of Redis and Valkey, and going back.

use crate::disk::SimulatedDisk;
use crate::program::refusal;
use crate::replication::{PEERS, assert_same_data, fill};
use crate::simulation::{START_MS, Simulation};
use crate::support::server::{IN_MEMORY, Server, free_port, scratch_dir, wait_until};
use crate::support::value::{Value, encode, words};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = [dir.into(), dir.join("appendonlydir")].map(|folder: PathBuf| folder.read_dir());
    let files = paths.into_iter().flatten().flatten().map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.is_file() && !path.ends_with("log"))
        .map(|path| (path.clone(), std::fs::read(path).unwrap()))
        .collect()
}

#[test]
#[ignore = "needs Redis 8.8, Redis 6.2 and Valkey"]
fn random_data_comes_in_by_snapshot_and_by_log_and_goes_back() {
    for (seed, peer) in (0..).zip(PEERS.repeat(3)) {
        let (dir, has_log) = (scratch_dir(), seed >= 3);
        let preamble = if seed < 6 { "yes" } else { "no" };
        let settings = [
            "--appendonly",
            if has_log { "yes" } else { "no" },
            "--appendfsync",
            "always",
            "--aof-use-rdb-preamble",
            preamble,
        ];
        let original = Server::peer_in(&dir, peer, &settings);
        fill(&original, seed, 400);
        if has_log {
            original.client().call("BGREWRITEAOF");
            wait_until("it is rewritten", || {
                original.client().call("INFO").info("aof_rewrite_in_progress") == "0"
            });
            fill(&original, seed + 100, 200);
        } else {
            original.client().call("SAVE");
        }
        let before = contents(dir.path());
        drop(Server::aeddy_in(&dir, &[]));
        let ours = Server::aeddy_in(&dir, &[]);
        assert_same_data(&ours, &original, peer);
        assert!(contents(dir.path()) == before, "the originals have changed");

        ours.client().call("SAVE");
        assert_same_data(&Server::peer_in(&dir, "redis", &[]), &original, peer);

        let (mut source, mut target) = (original.client(), ours.client());
        target.call("FLUSHDB");
        for key in source.call("KEYS *").items() {
            let ttl = source.call(&format!("PTTL '{}'", key.text())).number().max(0).to_string();
            let Value::Bulk(.., payload) = source.call(&format!("DUMP '{}'", key.text())) else {
                continue;
            };
            target.send(&[b"RESTORE", key.text().as_bytes(), ttl.as_bytes(), &payload]);
            assert_eq!(target.receive().unwrap(), "+OK");
        }
        assert_same_data(&ours, &original, "restored");
    }
}

#[test]
#[ignore = "needs Redis 8.8 and Valkey"]
fn what_cannot_be_held_stops_the_import_and_is_named() {
    for (peer, has_log, request, named) in [
        (
            "redis",
            "no",
            "HEXPIRE mine 999 FIELDS 1 f",
            "the key mine in database 0: it is a hash whose fields expire",
        ),
        (
            "valkey",
            "no",
            "HEXPIRE mine 999 FIELDS 1 f",
            "the key mine in database 0: it is a hash whose fields expire",
        ),
        (
            "redis",
            "no",
            "VADD other VALUES 1 1 a",
            "the key other in database 0: it is of a module's type",
        ),
        (
            "redis",
            "no",
            "FUNCTION LOAD \"#!lua name=lib\nredis.register_function('f', function() end)\"",
            "name=lib",
        ),
        ("redis", "yes", "HEXPIRE mine 999 FIELDS 1 f", "its HPEXPIREAT mine fails"),
    ] {
        let dir = scratch_dir();
        let original =
            Server::peer_in(&dir, peer, &["--appendonly", has_log, "--appendfsync", "always"]);
        for request in
            ["HSET mine f v", request].into_iter().chain((has_log == "no").then_some("SAVE"))
        {
            assert!(!original.client().call(request).is_error(), "{request}");
        }
        let message = refusal(&[
            "--dir",
            dir.path().to_str().unwrap(),
            "--bind",
            "127.0.0.1",
            "--port",
            &free_port().to_string(),
        ]);
        assert!(message.contains(named) && !dir.path().join("aeddy-log").exists(), "{message}");
    }
}

#[test]
#[ignore = "needs Redis 8.8"]
fn a_log_that_was_turned_off_does_not_hide_a_newer_snapshot() {
    let dir = scratch_dir();
    let original = Server::peer_in(&dir, "redis", &["--appendonly", "yes"]);
    for request in ["SET k old", "CONFIG SET appendonly no", "SET k new", "SAVE"] {
        original.client().call(request);
    }
    let yesterday = std::time::SystemTime::now() - std::time::Duration::from_secs(86_400);
    let log = std::fs::File::open(dir.path().join("appendonlydir/appendonly.aof.1.incr.aof"));
    log.unwrap().set_modified(yesterday).unwrap();
    assert_eq!(Server::aeddy_in(&dir, &[]).client().call("GET k"), "'new'");
    assert_eq!(Server::aeddy_in(&dir, IN_MEMORY).client().call("GET k"), "'new'");
}

#[test]
fn a_log_cut_anywhere_gives_whole_steps_and_a_damaged_one_is_refused() {
    let mut log = b"#TS:1\r\n".to_vec();
    for line in
        ["SELECT 1", "MULTI", "INCR a", "INCR b", "EXEC", "MULTI", "INCR a", "INCR b", "EXEC"]
    {
        encode(&mut log, &words(line));
    }
    let start = |bytes: &[u8]| {
        let disk = SimulatedDisk::new();
        disk.put("/appendonly.aof", bytes);
        Simulation::on_disk(&disk, "", START_MS, |_| true)
    };
    for len in 0..=log.len() {
        let mut broker = start(&log[..len]).unwrap();
        broker.given("SELECT 1");
        assert_eq!(broker.ask("GET a"), broker.ask("GET b"));
        assert_eq!(broker.ask("GET a") == "'2'", len == log.len());
    }
    log[7] = b'?';
    assert!(start(&log).err().unwrap().to_string().starts_with("cannot import /appendonly.aof"));
}
