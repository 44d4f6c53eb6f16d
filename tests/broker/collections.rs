//! What the comparison with Redis cannot check about the basic types: time, chance, size and files.

use crate::journal::all_data;
use crate::simulation::Simulation;
use crate::support::server::Server;
use crate::support::value::Value;
use std::collections::{BTreeSet, HashMap};

/// A list, a hash, a set and a sorted set, each with the members `0..count` after a prefix.
fn fill(mut call: impl FnMut(&str) -> Value, prefix: &str, count: usize) {
    for (command, key) in [("RPUSH", "list"), ("HSET", "hash"), ("SADD", "set"), ("ZADD", "zset")] {
        let members = (0..count).map(|number| match command {
            "HSET" => format!(" {prefix}{number} {number}"),
            "ZADD" => format!(" {number}.5 {prefix}{number}"),
            _ => format!(" {prefix}{number}"),
        });
        assert_eq!(
            call(&format!("{command} {key}{}", members.collect::<String>())).number(),
            count as i64
        );
    }
}

#[test]
fn blocking_pops_time_out_to_the_millisecond_and_outlast_a_key_of_another_type() {
    let mut broker = Simulation::new("");
    let requests = [
        "BLPOP k 0.25",
        "BRPOPLPUSH k l 0.25",
        "BLMPOP 0.25 1 k LEFT",
        "BZPOPMAX k 0.25",
        "BZMPOP .2499 1 k MIN",
    ];
    requests.iter().for_each(|request| broker.send(request, request));
    broker.given("SET k v\nDEL k\nXADD k * f v");
    broker.sleep_ms(249);
    assert_eq!(broker.info("blocked_clients"), "5");
    broker.sleep_ms(1);
    requests.iter().for_each(|request| assert_eq!(broker.receive_all(request), ["*-1"]));
}

#[test]
fn a_scan_meets_every_lasting_member_while_others_come_and_go() {
    let mut random = fastrand::Rng::with_seed(1);
    for (scan, add, remove) in [
        ("HSCAN hash", "HSET hash @ v", "HDEL hash @"),
        ("SSCAN set", "SADD set @", "SREM set @"),
        ("ZSCAN zset", "ZADD zset 1 @", "ZREM zset @"),
    ] {
        let mut broker = Simulation::new("");
        fill(|line| broker.ask(line), "m", 2000);
        let (mut cursor, mut seen) = (0, BTreeSet::new());
        while cursor != 0 || seen.is_empty() {
            let page = broker.ask(&format!("{scan} {cursor} COUNT 7"));
            assert!(page.items()[1].items().len() <= 14);
            seen.extend(page.items()[1].items().iter().map(Value::text));
            cursor = page.items()[0].number();
            for change in [add, remove, remove] {
                broker.ask(&change.replace('@', &format!("m{}", random.u32(..1500) * 2 + 1)));
            }
        }
        assert!((0..2000).step_by(2).all(|even| seen.contains(&format!("m{even}"))), "{scan}");
    }
}

#[test]
fn random_picks_are_even_and_distinct_where_they_must_be() {
    for len in [10, 200] {
        let mut broker = Simulation::new("");
        fill(|line| broker.ask(line), "m", len);
        for command in ["SRANDMEMBER set", "HRANDFIELD hash", "ZRANDMEMBER zset"] {
            let mut counts = HashMap::new();
            for _ in 0..400 {
                let picks = broker.ask(&format!("{command} {}", len / 2));
                assert_eq!(BTreeSet::from_iter(picks.items()).len(), len / 2);
                let repeats = broker.ask(&format!("{command} -{}", len / 2));
                picks
                    .items()
                    .iter()
                    .chain(repeats.items())
                    .for_each(|pick| *counts.entry(pick.text()).or_insert(0) += 1);
            }
            assert!(
                counts.len() == len && counts.values().all(|count| (320..480).contains(count)),
                "{counts:?}"
            );
            assert!(
                broker.ask(&format!("{command} -9999999999999")).text().contains("out of range")
            );
        }
        let popped = [broker.ask("SPOP set 7"), broker.ask("SMEMBERS set")];
        let all: Vec<_> = popped.iter().flat_map(Value::items).collect();
        assert_eq!((all.len(), BTreeSet::from_iter(all).len()), (len, len));
    }
}

#[test]
fn small_collections_are_small_and_memory_comes_back() {
    let mut broker = Simulation::new("");
    let empty: usize = broker.info("used_memory_dataset").parse().unwrap();
    fill(|line| broker.ask(line), "field:", 10);
    for key in ["list", "hash", "set", "zset"] {
        assert!(broker.ask(&format!("MEMORY USAGE {key}")).number() < 350, "{key}");
    }
    broker.given("FLUSHALL");
    fill(|line| broker.ask(line), "a-name-that-is-too-long-to-be-held-inline:", 20_000);
    broker.given("LTRIM list 5 9\nZREMRANGEBYRANK zset 5 -1\nSPOP set 19995\nDEL hash");
    assert!(broker.info("used_memory_dataset").parse::<usize>().unwrap() < empty + 20_000);
}

#[test]
fn idle_time_counts_from_the_last_use() {
    let mut broker = Simulation::new("");
    broker.given("SET read v\nRPUSH written a\nSET peeked v");
    broker.sleep_ms(5000);
    broker.given("GET read\nRPUSH written b\nEXISTS peeked\nTYPE peeked\nTTL peeked");
    broker.sleep_ms(2000);
    let idle = ["read", "written", "peeked"]
        .map(|key| broker.ask(&format!("OBJECT IDLETIME {key}")).number());
    assert_eq!(idle, [2, 2, 7]);
}

#[test]
fn encoding_directives_are_read_back_under_both_names() {
    let mut broker = Simulation::new("hash-max-ziplist-entries 7\nlist-max-listpack-size -5");
    broker.given("CONFIG SET zset-max-listpack-value 1kb");
    for (name, value) in [
        ("hash-max-listpack-entries", "7"),
        ("list-max-ziplist-size", "-5"),
        ("zset-max-ziplist-value", "1024"),
        ("set-max-intset-entries", "512"),
    ] {
        assert_eq!(broker.ask(&format!("CONFIG GET {name}")).field(name).text(), value);
    }
}

#[test]
#[ignore = "needs Redis 8.8"]
fn every_encoding_goes_to_redis_and_back_through_dump() {
    let redis = Server::redis(&[]);
    let long = "x".repeat(9000);
    for (prefix, count) in
        [("", 5), ("-", 1), ("7000000000", 300), ("m", 100), ("m", 3000), (&*long, 3)]
    {
        let (mut broker, mut redis) = (Simulation::new(""), redis.client());
        redis.call("FLUSHALL");
        fill(|line| redis.call(line), prefix, count);
        redis.call(&format!("SET string {prefix}{count}"));
        let original = all_data(|line| redis.call(line), &[]);
        let restore = |key: &str, dump| match dump {
            Value::Bulk(_, payload) => {
                [b"RESTORE".to_vec(), key.into(), b"0".into(), payload, b"REPLACE".into()]
            }
            other => panic!("{other}"),
        };
        for key in ["string", "list", "hash", "set", "zset"] {
            broker.send_words("admin", &restore(key, redis.call(&format!("DUMP {key}"))));
            assert_eq!(broker.receive_all("admin"), ["+OK"]);
            redis.send(&restore(key, broker.ask(&format!("DUMP {key}"))));
            assert_eq!(redis.receive().unwrap(), "+OK");
        }
        assert!(
            all_data(|line| broker.ask(line), &[]) == original
                && all_data(|line| redis.call(line), &[]) == original
        );
    }
}

#[test]
fn ties_under_alphabetic_weights_keep_their_order() {
    let mut broker = Simulation::new("");
    broker.given("RPUSH l 2 7 10 x\nSET wx a");
    assert_eq!(broker.ask("SORT l BY w* ALPHA"), "['2' '7' '10' 'x']");
    assert_eq!(broker.ask("SORT l BY w* ALPHA DESC"), "['x' '2' '7' '10']");
}

#[test]
fn bitop_pads_long_strings_of_unequal_length() {
    let (mut broker, mut random) = (Simulation::new(""), fastrand::Rng::with_seed(12));
    let sources =
        [20_000, 50_000, 33_000].map(|len| (0..len).map(|_| random.u8(..)).collect::<Vec<_>>());
    for (key, bytes) in [b"a", b"b", b"c"].iter().zip(&sources) {
        broker.send_words("c", &[&b"SET"[..], *key, bytes]);
    }
    type Combine = fn(u8, u8) -> u8;
    for (name, combine) in
        [("AND", (|a, b| a & b) as Combine), ("OR", |a, b| a | b), ("XOR", |a, b| a ^ b)]
    {
        let byte =
            |at| sources.iter().map(|bytes| bytes.get(at).copied().unwrap_or(0)).reduce(combine);
        assert_eq!(broker.ask(&format!("BITOP {name} d a b c")), ":50000");
        assert!(
            broker.ask("GET d") == Value::Bulk(b'$', (0..50_000).filter_map(byte).collect()),
            "{name}"
        );
    }
}
