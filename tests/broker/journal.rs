//! The journal of effects: what it holds, and that Redis makes the same data of it.

use crate::differential::seeds;
use crate::generator::Generator;
use crate::mask::sort_unordered;
use crate::simulation::Simulation;
use crate::support::server::Server;
use crate::support::value::{Value, words};
use crate::templates::{ALL_TYPES, KEYS, STREAMS, TRANSACTIONS, Templates};
use aeddy::testing::Clock;

/// Lets three clients send random requests, while time passes and a policy trims.
pub fn run_random_requests(broker: &mut Simulation, seed: u64, count: usize, extra: Templates) {
    let trims = &[
        (3, "XTRIM {key} (MAXLEN ~ {count}|MINID ~ {id}) [LIMIT {count}] [{references}]"),
        (1, "PEXPIRE t 1500000"),
        (2, "ZRANGESTORE {sorted} {sorted} {edge} {edge} BYLEX"),
        (2, "XSCHEDULE {key} IN (0|20|500|9000) {fields}"),
        (2, "SPOP {set} [{count}]"),
    ];
    let others = if seed.is_multiple_of(2) { ALL_TYPES } else { &[] };
    let mut generator =
        Generator::new(seed, &[&[STREAMS, KEYS, TRANSACTIONS, trims, extra], others].concat());
    for _ in 0..count {
        let client = *generator.random.choice(&["a", "b", "c"]).unwrap();
        for request in generator.requests() {
            broker.send_words(client, &request);
            let replies: Vec<_> =
                broker.await_reply(client).into_iter().chain(broker.receive_all(client)).collect();
            replies.iter().for_each(|reply| generator.observe(&request, reply));
            if replies.is_empty() && generator.random.bool() {
                broker.close(client);
            }
        }
        broker.sleep_ms(generator.random.u64(..20));
    }
}

/// Blots out the fields that have these names.
pub fn blank(value: &mut Value, names: &[&str]) {
    let mut is_left_out = false;
    for item in value.items_mut() {
        if is_left_out {
            *item = Value::Line(":any".into())
        } else {
            blank(item, names)
        }
        is_left_out = matches!(item, Value::Bulk(..)) && names.contains(&&*item.text());
    }
}

/// Everything about every key, but for the fields in `left_out`.
pub fn all_data(mut call: impl FnMut(&str) -> Value, left_out: &[&str]) -> Vec<Value> {
    let mut data = Vec::new();
    for db in ["1", "0"] {
        call(&format!("SELECT {db}"));
        let mut keys = call("KEYS *");
        keys.items_mut().sort();
        for key in
            keys.items().iter().map(|key| shlex::try_quote(&key.text()).unwrap().into_owned())
        {
            let request = match &*call(&format!("TYPE {key}")).text() {
                "string" => format!("GET {key}"),
                "list" => format!("LRANGE {key} 0 -1"),
                "hash" => format!("HGETALL {key}"),
                "set" => format!("SMEMBERS {key}"),
                "zset" => format!("ZRANGE {key} 0 -1 WITHSCORES"),
                _ => format!("XINFO STREAM {key} FULL COUNT 0"),
            };
            let mut contents = call(&request);
            sort_unordered(&words(&request), &mut contents);
            data.extend([call(&format!("PEXPIRETIME {key}")), contents]);
        }
        data.push(keys);
        for key in ["s", "t", "u"].iter().filter(|_| !left_out.contains(&"schedule")) {
            data.extend(call(&format!("XSCHEDULED {key}")).items().iter().cloned());
        }
    }
    data.iter_mut().for_each(|value| blank(value, left_out));
    data
}

/// What says when a consumer last polled, and how entries happen to be packed.
pub const INCIDENTAL: &[&str] = &["seen-time", "radix-tree-keys", "radix-tree-nodes"];

#[test]
#[ignore = "needs Redis 8.8"]
fn replays_on_redis() {
    // Redis ignores our notes, and caps the counters that XSETID has made inconsistent.
    let left_out = [
        INCIDENTAL,
        &["schedule", "active-time", "iids-duplicates", "entries-read", "entries-added", "lag"],
    ]
    .concat();
    let redis = Server::redis(&[]);
    for seed in seeds(0..60) {
        let mut copy = redis.client();
        copy.call("FLUSHALL");
        let a_minute_ago_ms = (copy.call("TIME").items()[0].number() as u64 - 60) * 1000;
        let settings = "stream-node-max-entries 4\nstream-policy s max-len 12\ngroup-policy * g redeliver-after 200ms max-deliveries 3 consumer-ttl 1s";
        let mut broker = Simulation::with_clock(settings, Clock::starting_at(a_minute_ago_ms));
        broker.engine.start_journal();
        run_random_requests(&mut broker, seed, 400, &[]);

        copy.send_bytes(&[&broker.engine.take_journal()[..], b"ECHO end\r\n"].concat());
        while copy.receive().unwrap() != "'end'" {}
        assert_eq!(
            all_data(|line| copy.call(line), &left_out),
            all_data(|line| broker.ask(line), &left_out),
            "seed {seed}"
        );
    }
}

#[test]
fn holds_effects_in_whole_steps_and_nothing_for_a_poll() {
    let mut broker = Simulation::new("");
    broker.given("XGROUP CREATE s g $ MKSTREAM\nXGROUP CREATECONSUMER s g w");
    broker.engine.start_journal();
    broker.given("XADD s * f v\nXREADGROUP GROUP g w STREAMS s >\nEXPIRE s 1");
    broker.given("XREADGROUP GROUP g w STREAMS s >\nXACK s g 5-5\nXTRIM s MAXLEN 9\nXAUTOCLAIM s g w 99 0\nPUBLISH c m");
    broker.sleep_ms(1001);

    let journal = broker.engine.take_journal();
    let mut rest = &journal[..];
    let effects: Vec<_> = std::iter::from_fn(|| Value::read(&mut rest).ok())
        .map(|effect| effect.to_string().replace('\'', ""))
        .collect();
    let expected = [
        "[SELECT 0]",
        "[XADD s 1800000000000-0 f v]",
        "[MULTI]",
        "[XCLAIM s g w 0 1800000000000-0 FORCE TIME 1800000000000 JUSTID RETRYCOUNT 1]",
        "[XGROUP SETID s g 1800000000000-0 ENTRIESREAD 1]",
        "[EXEC]",
        "[PEXPIREAT s 1800000001000]",
        "[DEL s]",
    ];
    assert_eq!(effects, expected);
}
