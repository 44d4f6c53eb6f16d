//! `group-policy`: redelivery, dead letters and silent consumers, in virtual time.

use crate::disk::SimulatedDisk;
use crate::simulation::{START_MS, Simulation};
use crate::support::value::Value;
use fastrand::Rng;
use std::collections::BTreeSet;

/// Entries `1-0` to `count-0` in the stream `s`, with the group `g` at its start.
fn with_jobs(directives: &str, count: u32) -> Simulation {
    let mut broker = Simulation::new(directives);
    broker.given("XGROUP CREATE s g 0 MKSTREAM");
    (1..=count).for_each(|id| broker.given(&format!("XADD s {id} job {id}")));
    broker
}

/// The IDs in a reply to XREADGROUP, without their `-0`.
fn ids(reply: &Value) -> Vec<u32> {
    let entries = reply.items().iter().flat_map(|stream| stream.items()[1].items());
    entries.map(|entry| entry.items()[0].text().trim_end_matches("-0").parse().unwrap()).collect()
}

fn read(broker: &mut Simulation, options: &str) -> Vec<u32> {
    ids(&broker.ask(&format!("XREADGROUP GROUP g w {options} STREAMS s >")))
}

fn pending(broker: &mut Simulation) -> i64 {
    broker.ask("XPENDING s g").items()[0].number()
}

#[test]
fn overdue_and_released_entries_go_out_ahead_of_new_ones() {
    let mut broker = with_jobs("group-policy s g redeliver-after 1s", 6);
    assert_eq!(read(&mut broker, "COUNT 2"), [1, 2]);
    broker.sleep_ms(999);
    assert_eq!(read(&mut broker, "COUNT 2"), [3, 4]);
    broker.sleep_ms(1);
    broker.given("XNACK s g FAIL IDS 1 4");
    let reply = broker.ask("XREADGROUP GROUP g other COUNT 2 STREAMS s >");
    assert_eq!(reply, "[['s' [['1-0' ['job' '1']] ['4-0' ['job' '4']]]]]");
    assert_eq!(broker.ask("XPENDING s g - + 1"), "[['1-0' 'other' :0 :2]]");
    assert_eq!(read(&mut broker, "NOACK"), [2, 5, 6]);
    assert_eq!((pending(&mut broker), broker.info("stream_redeliveries")), (3, "3".into()));
}

#[test]
fn the_first_matching_rule_wins_and_rules_change_at_run_time() {
    let mut broker = with_jobs(
        "group-policy s g* redeliver-after never\ngroup-policy * * redeliver-after 1s",
        1,
    );
    assert_eq!(read(&mut broker, ""), [1]);
    broker.send("a", "XREADGROUP GROUP g a BLOCK 0 STREAMS s >");
    broker.sleep_ms(5000);
    assert!(broker.receive("a").is_none());
    broker.given("CONFIG SET group-policy 's g*'");
    broker.sleep_ms(100);
    assert_eq!(ids(&broker.receive("a").unwrap()), [1]);
    assert_eq!(broker.ask("CONFIG GET group-policy").items()[1], "'* * redeliver-after 1s'");
    for wrong in
        ["s", "s g retry 1s", "s g max-deliveries 0", "s g redeliver-after 0s", "s g dead-letter"]
    {
        assert!(broker.ask(&format!("CONFIG SET group-policy '{wrong}'")).is_error(), "{wrong}");
    }
}

#[test]
fn a_blocked_reader_is_woken_on_time_even_if_the_one_ahead_has_left() {
    let mut broker = with_jobs("hz 1\ngroup-policy s g redeliver-after 250ms", 0);
    for name in ["first", "second", "third"] {
        broker.send(name, &format!("XREADGROUP GROUP g {name} BLOCK 0 STREAMS s >"));
    }
    broker.given("XADD s 1 job 1");
    broker.close("second");
    broker.sleep_ms(249);
    assert!(broker.receive("third").is_none());
    broker.sleep_ms(1);
    assert_eq!(
        [broker.receive("first"), broker.receive("third")].map(|reply| ids(&reply.unwrap())),
        [[1], [1]]
    );
}

#[test]
fn an_exhausted_entry_becomes_a_dead_letter_with_or_without_a_reader() {
    let mut broker = with_jobs("group-policy * * redeliver-after 1s max-deliveries 2", 1);
    for _ in 0..2 {
        assert_eq!((read(&mut broker, ""), broker.ask("XLEN s:dead").number()), (vec![1], 0));
        broker.sleep_ms(1000);
    }
    let fields = "['job' '1' 'dead-letter-key' 's' 'dead-letter-id' '1-0' 'dead-letter-group' 'g' 'dead-letter-deliveries' '2']";
    assert_eq!(broker.ask("XRANGE s:dead - +").items()[0].items()[1], fields);
    assert_eq!((pending(&mut broker), broker.info("stream_dead_letters")), (0, "1".into()));
}

#[test]
fn a_fatal_release_a_last_failure_and_a_sweep_make_dead_letters_at_once() {
    let mut broker = with_jobs("group-policy s g max-deliveries 2 dead-letter graves", 5);
    read(&mut broker, "");
    broker.send("undertaker", "XREAD BLOCK 0 STREAMS graves $");
    broker.given("XNACK s g FATAL IDS 1 1\nXNACK s g FAIL IDS 1 2");
    assert!(
        broker.receive("undertaker").unwrap().to_string().contains("'dead-letter-deliveries' '1'")
    );
    assert_eq!(read(&mut broker, ""), [0; 0]);
    assert_eq!(broker.ask("XAUTOCLAIM s g w 0 0 JUSTID").items()[1].items().len(), 4);
    broker.given("XCLAIM s g w 0 2 3\nXNACK s g FAIL IDS 1 2");
    assert_eq!(broker.ask("XAUTOCLAIM s g w 0 0").items()[1].items().len(), 2);
    assert_eq!(read(&mut broker, "CLAIM 0"), [0; 0]);
    assert_eq!((pending(&mut broker), broker.ask("XLEN graves").number()), (0, 5));
}

#[test]
fn an_entry_that_cannot_be_copied_stays_pending_and_holds_up_no_other() {
    let mut broker = with_jobs("group-policy s g redeliver-after 1s max-deliveries 5", 2);
    read(&mut broker, "");
    broker.given("SET s:dead taken\nXNACK s g FATAL IDS 1 1");
    broker.send("a", "XREADGROUP GROUP g a BLOCK 0 STREAMS s >");
    broker.sleep_ms(1000);
    assert_eq!((ids(&broker.receive("a").unwrap()), pending(&mut broker)), (vec![2], 2));
    assert_ne!(broker.info("stream_dead_letter_failures"), "0");
    broker.given("DEL s:dead");
    broker.sleep_ms(100);
    assert_eq!((pending(&mut broker), broker.ask("XLEN s:dead").number()), (1, 1));
}

#[test]
fn an_overdue_entry_whose_body_is_gone_leaves_the_pending_list() {
    for (rule, letters) in [("", 0), ("max-deliveries 9", 1)] {
        let mut broker =
            with_jobs(&format!("hz 1\ngroup-policy s g redeliver-after 5ms {rule}"), 2);
        read(&mut broker, "");
        broker.given("XDEL s 1");
        broker.sleep_ms(5);
        assert_eq!((read(&mut broker, ""), pending(&mut broker)), (vec![2], 1));
        assert_eq!(broker.ask("XLEN s:dead").number(), letters);
    }
}

#[test]
fn exhausted_entries_are_found_behind_many_that_nobody_reads() {
    let mut broker = with_jobs("group-policy s g redeliver-after 1s max-deliveries 2", 5000);
    read(&mut broker, "");
    broker.given("XCLAIM s g w 0 4999");
    broker.sleep_ms(1500);
    assert_eq!((pending(&mut broker), broker.ask("XLEN s:dead").number()), (4999, 1));
}

#[test]
fn wildcards_neither_trim_dead_letters_nor_send_them_round() {
    for (option, dead) in [("", "s:dead"), ("dead-letter graves", "graves")] {
        let rules = format!(
            "stream-policy * max-len 0 unacked drop\ngroup-policy * * max-deliveries 1 {option}"
        );
        let mut broker = with_jobs(&rules, 1);
        read(&mut broker, "");
        broker.given(&format!("XNACK s g FAIL IDS 1 1\nXGROUP CREATE {dead} g 0\nXREADGROUP GROUP g w STREAMS {dead} >"));
        broker.given(&format!("XNACK {dead} g FATAL IDS 1 {START_MS}"));
        broker.sleep_ms(1000);
        assert_eq!(
            ["XLEN s", &format!("XLEN {dead}"), "DBSIZE"].map(|line| broker.ask(line).number()),
            [0, 1, 2]
        );
        broker.given(&format!("CONFIG SET stream-policy '{dead} max-len 0 unacked drop'"));
        broker.sleep_ms(100);
        assert_eq!(broker.ask(&format!("XLEN {dead}")), ":0");
    }
}

#[test]
fn only_a_consumer_that_is_silent_unblocked_and_owns_nothing_is_removed() {
    let mut broker = with_jobs("group-policy s g consumer-ttl 1s", 1);
    read(&mut broker, "");
    broker.given("XGROUP CREATECONSUMER s g silent");
    broker.send("a", "XREADGROUP GROUP g blocked BLOCK 2950 STREAMS s >");
    let mut names_after = |ms| {
        broker.sleep_ms(ms);
        let consumers = broker.ask("XINFO CONSUMERS s g");
        consumers
            .items()
            .iter()
            .map(|consumer| consumer.field("name").text())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        [900, 100, 2900, 100].map(&mut names_after),
        ["blocked silent w", "blocked w", "blocked w", "w"]
    );
}

/// Each job is scheduled or published, and then acknowledged, released, rejected or left to lapse.
#[test]
fn across_power_cuts_every_job_ends_in_exactly_one_place() {
    let rules = "group-policy s g redeliver-after 30ms max-deliveries 3\nchannel-policy c archive s\nauto-aof-rewrite-min-size 8kb";
    for seed in crate::differential::seeds(0..25) {
        let (mut random, mut disk, mut now_ms) =
            (Rng::with_seed(seed), SimulatedDisk::new(), START_MS);
        let (mut confirmed, mut acknowledged, mut unsure) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for life in 0..8 {
            let chance = std::cell::RefCell::new(random.fork());
            let mut broker = Simulation::on_disk(&disk, rules, now_ms, move |_| {
                chance.borrow_mut().u8(..4) == 0
            })
            .unwrap();
            broker.ask("XGROUP CREATE s g 0 MKSTREAM");
            for job in life * 100..life * 100 + random.u32(5..60) {
                let delay = random.u8(..100);
                broker.given(&if delay < 20 {
                    format!("PUBLISH c {job}")
                } else {
                    format!("XSCHEDULE s IN {delay} channel c message {job}")
                });
                confirmed.insert(job.to_string());
                broker.sleep_ms(random.u64(..15));
                let reply = broker.ask("XREADGROUP GROUP g w COUNT 2 STREAMS s >");
                for id in reply
                    .items()
                    .iter()
                    .flat_map(|stream| stream.items()[1].items())
                    .map(|entry| entry.items()[0].text())
                {
                    match random.u8(..6) {
                        0 if broker.ask(&format!("XACK s g {id}")) == ":1" => {
                            _ = acknowledged.insert(id)
                        }
                        1 => broker.send("hasty", &format!("XNACK s g FATAL IDS 1 {id}")),
                        2 => broker.send("hasty", &format!("XNACK s g FAIL IDS 1 {id}")),
                        3 if unsure.insert(id.clone()) => {
                            broker.send("hasty", &format!("XACK s g {id}"))
                        }
                        _ => {}
                    }
                }
            }
            broker.sleep_ms(random.u64(..3));
            now_ms += broker.engine.uptime().as_millis() as u64 + random.u64(..50);
            disk = disk.after_power_cut(&mut random);
        }

        let mut broker = Simulation::on_disk(&disk, rules, now_ms + 1000, |_| true).unwrap();
        broker.sleep_ms(1);
        broker.given("XREADGROUP GROUP g w STREAMS s >");
        let mut column = |request, pick: fn(&Value) -> &Value| {
            let all: Vec<_> =
                broker.ask(request).items().iter().map(|item| pick(item).text()).collect();
            let distinct = BTreeSet::from_iter(all.iter().cloned());
            assert_eq!(distinct.len(), all.len(), "seed {seed}: {request} has one twice");
            distinct
        };
        assert_eq!(
            column("XRANGE s - +", |entry| entry.items()[1].field("message")),
            confirmed,
            "seed {seed}"
        );
        let dead = column("XRANGE s:dead - +", |entry| entry.items()[1].field("dead-letter-id"));
        let pending = column("XPENDING s g - + 9999", |entry| &entry.items()[0]);
        for id in column("XRANGE s - +", |entry| &entry.items()[0]) {
            let places =
                [&dead, &pending, &acknowledged].iter().filter(|set| set.contains(&id)).count();
            assert!(
                places == 1 || (places == 0 && unsure.contains(&id)),
                "seed {seed}: {id} is in {places} places"
            );
        }
        assert!(!dead.is_empty());
    }
}

#[test]
fn many_entries_that_cannot_be_copied_hide_no_other() {
    let mut broker = with_jobs("group-policy s g redeliver-after 1s max-deliveries 5", 1000);
    read(&mut broker, "");
    let fatal: Vec<_> = (1..1000).map(|id| id.to_string()).collect();
    broker.given(&format!("SET s:dead taken\nXNACK s g FATAL IDS 999 {}", fatal.join(" ")));
    broker.sleep_ms(1000);
    assert_eq!(read(&mut broker, ""), [1000]);
}

#[test]
fn a_sweep_makes_a_dead_letter_of_an_exhausted_entry_with_no_body() {
    let mut broker = with_jobs("group-policy s g max-deliveries 1", 1);
    read(&mut broker, "");
    broker.given("XDEL s 1\nXAUTOCLAIM s g b 0 0");
    assert_eq!(broker.ask("XLEN s:dead"), ":1");
}
