//! What serverCron does for streams: policies, PEL idle accounting, and forgetting IDMP keys.

use crate::simulation::Simulation;
use std::time::Duration;

fn fill(broker: &mut Simulation, key: &str, ids: std::ops::RangeInclusive<u64>) {
    let requests: String = ids.map(|id| format!("XADD {key} {id} body {:064}\r\n", id)).collect();
    broker.send_bytes("filler", requests.as_bytes());
    assert!(broker.receive_all("filler").iter().all(|reply| !reply.is_error()));
}

fn ids(broker: &mut Simulation, key: &str) -> String {
    let entries = broker.ask(&format!("XRANGE {key} - +"));
    entries
        .items()
        .iter()
        .map(|entry| entry.items()[0].text().replace("-0", ""))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn nothing_is_trimmed_by_default() {
    let mut broker = Simulation::new("");
    fill(&mut broker, "s", 1..=500);
    broker.sleep_ms(60_000);
    assert_eq!(broker.ask("XLEN s"), ":500");
}

#[test]
fn the_first_matching_policy_wins_in_every_database() {
    let mut broker = Simulation::new(
        "stream-policy log:audit unacked keep
         stream-policy log:* max-len 2
         stream-policy * max-len 4",
    );
    broker.given("SELECT 9");
    broker.call("filler", "SELECT 9");
    ["log:audit", "log:app", "other"].iter().for_each(|key| fill(&mut broker, key, 1..=5));
    broker.sleep_ms(100);
    assert_eq!(
        ["log:audit", "log:app", "other"].map(|key| ids(&mut broker, key)),
        ["1 2 3 4 5", "4 5", "2 3 4 5"]
    );
    assert_eq!(broker.info("stream_policy_trimmed_entries"), "4");
}

#[test]
fn max_age_goes_by_the_time_in_the_id() {
    let mut broker = Simulation::new("stream-policy s max-age 30s");
    broker.given("XADD s * n 1");
    broker.sleep_ms(10_000);
    broker.given("XADD s * n 2");
    for (sleep_ms, len) in [(20_000, ":2"), (100, ":1"), (10_000, ":0")] {
        broker.sleep_ms(sleep_ms);
        assert_eq!(broker.ask("XLEN s"), len);
    }
    assert_eq!(broker.ask("EXISTS s"), ":1");
}

#[test]
fn max_bytes_bounds_the_memory_and_keeps_the_newest() {
    let mut broker = Simulation::new("stream-policy s max-bytes 100kb");
    fill(&mut broker, "s", 1..=10_000);
    broker.sleep_ms(100);
    let (bytes, len) = (broker.ask("MEMORY USAGE s").number(), broker.ask("XLEN s").number());
    assert!((100_000..112_000).contains(&bytes) && len > 1300, "{bytes} bytes for {len} entries");
    assert_eq!(broker.ask("XRANGE s 9000 +").items().len(), 1001);
}

#[test]
fn unacked_keep_spares_what_any_group_has_yet_to_read_or_acknowledge() {
    let mut broker = Simulation::new("stream-policy s max-len 0");
    fill(&mut broker, "s", 1..=6);
    broker.given(
        "XGROUP CREATE s fast 0\nXGROUP CREATE s slow 0\nXREADGROUP GROUP fast w NOACK STREAMS s >",
    );
    for (request, remaining) in [
        ("XREADGROUP GROUP slow w COUNT 4 STREAMS s >", "1 2 3 4 5 6"),
        ("XACK s slow 2 4", "1 3 5 6"),
        ("XNACK s slow FAIL IDS 1 3", "1 3 5 6"),
        ("XACK s slow 1", "3 5 6"),
        ("XGROUP DESTROY s slow", ""),
    ] {
        broker.given(request);
        broker.sleep_ms(200);
        assert_eq!(ids(&mut broker, "s"), remaining, "after {request}");
    }
}

#[test]
fn unacked_drop_removes_regardless_and_leaves_the_pending_list() {
    let mut broker = Simulation::new("stream-policy s max-len 1 unacked drop");
    fill(&mut broker, "s", 1..=3);
    broker.given("XGROUP CREATE s g 0\nXREADGROUP GROUP g w COUNT 1 STREAMS s >");
    broker.sleep_ms(100);
    assert_eq!(ids(&mut broker, "s"), "3");
    assert_eq!(broker.ask("XREADGROUP GROUP g w STREAMS s 0"), "[['s' [['1-0' *-1]]]]");
}

#[test]
fn a_big_trim_is_sliced_and_does_not_wait_for_more_ticks() {
    let mut broker = Simulation::new("hz 1\nstream-node-max-entries 2\nstream-policy s max-len 10");
    fill(&mut broker, "s", 1..=50_000);
    broker.engine.cron();
    assert!((20_000..45_000).contains(&broker.ask("XLEN s").number()));
    assert_eq!(broker.engine.next_deadline(), Some(Duration::ZERO));
    broker.sleep_ms(0);
    assert_eq!(broker.ask("XLEN s"), ":10");
    assert_eq!(broker.engine.next_deadline(), None);
}

#[test]
fn a_long_pending_list_is_stepped_over_once() {
    let mut broker = Simulation::new("stream-policy s max-len 0");
    fill(&mut broker, "s", 1..=30_000);
    broker.given("XGROUP CREATE s g 0\nXREADGROUP GROUP g w STREAMS s >\nXACK s g 30000");
    broker.sleep_ms(0);
    assert_eq!(broker.ask("XLEN s"), ":29999");
    broker.engine.cron();
    assert_eq!(broker.engine.next_deadline(), None);
}

#[test]
fn config_set_replaces_a_rule_adds_one_in_front_or_removes_one() {
    let mut broker = Simulation::new("stream-policy a* max-len 1\nstream-policy b* max-len 2");
    for (value, rules) in [
        (
            "b* MAX-AGE 90000ms unacked drop",
            "a* max-len 1 unacked keep|b* max-age 90s unacked drop",
        ),
        (
            r#""c d" max-bytes 1kb max-age 7d"#,
            r#""c d" max-age 7d max-bytes 1024 unacked keep|a* max-len 1 unacked keep|b* max-age 90s unacked drop"#,
        ),
        ("'c d'", "a* max-len 1 unacked keep|b* max-age 90s unacked drop"),
        ("a*", "b* max-age 90s unacked drop"),
    ] {
        broker.send_words("admin", &["CONFIG", "SET", "stream-policy", value]);
        assert_eq!(broker.receive("admin").unwrap(), "+OK");
        assert_eq!(
            broker.ask("CONFIG GET stream-policy").items()[1].text().replace('\n', "|"),
            rules
        );
    }
    for wrong in ["b* max-age 5", "b* max-len -1", "b* max-len", "b* maxlen 5", "b* unacked maybe"]
    {
        assert!(broker.ask(&format!("CONFIG SET stream-policy '{wrong}'")).is_error(), "{wrong}");
    }
    assert_eq!(broker.ask("CONFIG GET stream-policy").items()[1], "'b* max-age 90s unacked drop'");
}

#[test]
fn info_shows_each_groups_pending_count_oldest_idle_time_and_lag() {
    let mut broker = Simulation::new("");
    fill(&mut broker, "s", 1..=5);
    broker.given("XGROUP CREATE s g 0\nXREADGROUP GROUP g w COUNT 1 STREAMS s >");
    broker.sleep_ms(300);
    broker.given("XREADGROUP GROUP g w COUNT 2 STREAMS s >");
    broker.sleep_ms(200);
    assert_eq!(
        broker.ask("INFO streams").info("group_0"),
        "db=0,key=s,group=g,consumers=1,pending=3,oldest_idle_ms=500,lag=2"
    );
    broker.given("XACK s g 1");
    assert_eq!(
        broker.ask("INFO streams").info("group_0"),
        "db=0,key=s,group=g,consumers=1,pending=2,oldest_idle_ms=200,lag=2"
    );

    // Plain INFO has the totals, as cron last found them.
    let totals = |broker: &mut Simulation| {
        ["stream_pending_entries", "stream_oldest_idle_ms", "stream_max_lag"]
            .map(|name| broker.ask("INFO").info(name))
    };
    assert_eq!(totals(&mut broker), ["3", "500", "2"]);
    broker.sleep_ms(100);
    assert_eq!(totals(&mut broker), ["2", "300", "2"]);
}

#[test]
fn accounting_reaches_every_group_over_several_ticks() {
    let mut broker = Simulation::new("");
    (0..10_000).for_each(|group| {
        broker.given(&format!("XGROUP CREATE s{} g{group} $ MKSTREAM", group % 2))
    });
    broker.engine.cron();
    assert_eq!(broker.ask("INFO").info("stream_groups"), "0");
    broker.sleep_ms(500);
    assert_eq!(
        ["streams", "stream_groups"].map(|name| broker.ask("INFO").info(name)),
        ["2", "10000"]
    );
}

#[test]
fn a_name_cannot_forge_a_field_or_a_line_of_info() {
    let mut broker = Simulation::new("");
    broker.send_words(
        "admin",
        &["XGROUP", "CREATE", "a,b=c\r\nrole:slave", "50% é", "$", "MKSTREAM"],
    );
    assert_eq!(broker.receive("admin").unwrap(), "+OK");
    assert!(
        broker
            .info("group_0")
            .starts_with("db=0,key=a%2Cb%3Dc%0D%0Arole:slave,group=50%25%20%C3%A9,")
    );
}

#[test]
fn an_idmp_key_is_forgotten_after_its_duration() {
    let mut broker = Simulation::new("stream-idmp-duration 2");
    let first = broker.ask("XADD s IDMP p k * n 1");
    broker.sleep_ms(1900);
    assert_eq!(broker.ask("XADD s IDMP p k * n 1"), first);
    broker.sleep_ms(100);
    assert_eq!(*broker.ask("XINFO STREAM s").field("pids-tracked"), ":0");
    assert_ne!(broker.ask("XADD s IDMP p k * n 1"), first);
}

#[test]
fn hz_sets_the_period_at_run_time() {
    let mut broker = Simulation::new("");
    assert_eq!(broker.engine.cron(), Duration::from_millis(100));
    broker.given("CONFIG SET hz 500");
    assert_eq!(broker.engine.cron(), Duration::from_millis(2));
}
