//! The RDB format: DUMP and RESTORE, and what real Redis makes of our files.

use crate::differential::seeds;
use crate::disk::SimulatedDisk;
use crate::journal::{all_data, run_random_requests};
use crate::simulation::Simulation;
use crate::support::server::{Server, peer_program, scratch_dir};
use crate::support::value::Value;
use crc_fast::CrcAlgorithm::Crc64Redis;
use std::process::Command;

const PACKING: &[&str] = &["schedule", "radix-tree-keys", "radix-tree-nodes"];

fn bytes(value: Value) -> Vec<u8> {
    let Value::Bulk(_, bytes) = value else { panic!("{value} is no payload") };
    bytes
}

fn restore(
    broker: &mut Simulation,
    key: &str,
    ttl: &str,
    payload: &[u8],
    options: &[&str],
) -> Value {
    let words = ["RESTORE", key, ttl]
        .map(str::as_bytes)
        .into_iter()
        .chain([payload])
        .chain(options.iter().map(|word| word.as_bytes()));
    broker.send_words("admin", &words.collect::<Vec<_>>());
    broker.await_reply("admin").unwrap()
}

fn sample() -> (Simulation, Vec<u8>) {
    let mut broker = Simulation::new("stream-node-max-entries 2");
    broker.given(
        "XADD s 1-5 a 1\nXADD s 2-0 a -7000\nXADD s 3-0 b x c y\nXADD s IDMP p k * a 1\nXGROUP CREATE s g 0
         XREADGROUP GROUP g w STREAMS s >\nXNACK s g FATAL IDS 2 3-0 1-5\nXDEL s 2-0",
    );
    let payload = bytes(broker.ask("DUMP s"));
    (broker, payload)
}

#[test]
fn restore_makes_what_dump_saw_and_heeds_its_options() {
    let (mut broker, payload) = sample();
    assert_eq!(restore(&mut broker, "t", "5000", &payload, &["IDLETIME", "5"]), "+OK");
    assert_eq!(broker.ask("XINFO STREAM t FULL"), broker.ask("XINFO STREAM s FULL"));
    assert_eq!(broker.ask("PTTL t"), ":5000");
    assert_eq!(
        broker.ask("XREADGROUP GROUP g v COUNT 1 CLAIM 9999 STREAMS t >").items()[0].items()[1]
            .items()[0]
            .items()[0],
        "'3-0'"
    );
    assert_eq!(
        restore(&mut broker, "t", "0", &payload, &[]),
        "-BUSYKEY Target key name already exists."
    );
    assert_eq!(restore(&mut broker, "t", "5000", &payload, &["REPLACE", "ABSTTL"]), "+OK");
    assert_eq!(broker.ask("DUMP t"), "$-1");
    assert_eq!(
        restore(&mut broker, "t", "0", &payload[1..], &[]),
        "-ERR DUMP payload version or checksum are wrong"
    );
}

#[test]
fn a_restored_key_is_durable() {
    let (disk, (_, payload)) = (SimulatedDisk::new(), sample());
    assert_eq!(restore(&mut crate::restart::start(&disk, ""), "t", "5000", &payload, &[]), "+OK");
    let mut restarted = crate::restart::start(&disk.after_kill(), "stream-node-max-entries 2");
    assert_eq!(["XLEN t", "PTTL t"].map(|request| restarted.ask(request).number()), [3, 5000]);
}

/// The checksum is no protection from a client, which can work it out.
#[test]
fn a_forged_payload_is_refused_or_makes_a_stream_that_works() {
    let (mut broker, payload) = sample();
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(0), 0);
    for seed in 0..20_000 {
        let mut forged = payload[..payload.len() - 8].to_vec();
        for _ in 0..random.u8(1..4) {
            let at = random.usize(..forged.len() - 2);
            forged[at] = *random
                .choice(&[0, 1, 2, 0x7f, 0x80, 0x81, 0xc3, 0xf0, 0xf4, 0xff, forged[at] ^ 1])
                .unwrap();
        }
        forged.extend(crc_fast::checksum(Crc64Redis, &forged).to_le_bytes());
        let reply = restore(&mut broker, "s", "0", &forged, &["REPLACE"]);
        assert!(reply == "+OK" || reply == "-ERR Bad data format", "{reply}");
        if reply == "+OK" {
            accepted += 1;
            let again = bytes(broker.ask("DUMP s"));
            assert_eq!(restore(&mut broker, "t", "0", &again, &["REPLACE"]), "+OK");
            if seed % 20 == 0 {
                run_random_requests(&mut broker, seed, 10, &[]);
                ["a", "b", "c"].iter().for_each(|client| broker.close(client));
            }
        }
    }
    assert!((1000..19_000).contains(&accepted), "{accepted}");
}

#[test]
#[ignore = "needs Redis 8.8"]
fn redis_loads_our_snapshot_and_we_restore_its_dumps() {
    let now_ms = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    for seed in seeds(0..30) {
        let disk = SimulatedDisk::new();
        let mut broker =
            Simulation::on_disk(&disk, "appendonly no\nstream-node-max-entries 9", now_ms, |_| {
                true
            })
            .unwrap();
        run_random_requests(&mut broker, seed, 500, &[]);
        // Strings of the lengths at which a listpack's encoding changes.
        for len in [0, 63, 64, 125, 126, 4095, 4096, 16_377, 16_378, 16_379, 2_097_145, 2_097_146]
            .into_iter()
            .filter(|_| seed == 0)
        {
            broker.send_words("admin", &["XADD", "u", "99999999999999-*", "f", &"x".repeat(len)]);
            broker.receive("admin");
        }
        broker.given("SAVE");
        let (ours, dir) = (all_data(|line| broker.ask(line), PACKING), scratch_dir());
        std::fs::write(dir.path().join("dump.rdb"), &disk.files()["/dump.rdb"]).unwrap();

        // This setting has it check every byte of what it loads.
        let redis = Server::start_in(
            &dir,
            || Command::new(peer_program("redis-server")),
            &["--sanitize-dump-payload", "yes"],
        );
        let mut redis = redis.client();
        assert!(all_data(|line| redis.call(line), PACKING) == ours, "seed {seed}");
        assert!(redis.call("XREVRANGE u + -") == broker.ask("XREVRANGE u + -"));

        for key in ["s", "t", "u"] {
            // Redis marks what it deletes, and packs numbers and long strings in its own ways.
            redis.call(&format!(
                "XADD {key} 99999999999999-* small -5 medium 70000 large 5000000000 long {}",
                "ab".repeat(99)
            ));
            let last = redis.call(&format!("XADD {key} 99999999999999-* f v")).text();
            redis.call(&format!("XDEL {key} {last}"));
            assert_eq!(
                restore(
                    &mut broker,
                    key,
                    "0",
                    &bytes(redis.call(&format!("DUMP {key}"))),
                    &["REPLACE"]
                ),
                "+OK"
            );
            redis.call(&format!("PERSIST {key}"));
        }
        assert!(
            all_data(|line| redis.call(line), PACKING)
                == all_data(|line| broker.ask(line), PACKING),
            "seed {seed}"
        );
    }
}
