//! Memory, and requests that could take any amount of it.

use crate::simulation::Simulation;
use crate::support::server::{Server, wait_until};

const OOM: &str = "-OOM command not allowed when used memory > 'maxmemory'.";

#[test]
fn a_full_broker_refuses_more_and_can_still_drain() {
    let mut broker = Simulation::new("maxmemory 1mb\nchannel-policy kept archive log");
    broker.given("RPUSH l a b");
    let add = format!("XADD s * f {}", "x".repeat(1000));
    let added = (0..2000).take_while(|_| !broker.ask(&add).is_error()).count();
    assert!((900..1050).contains(&added), "{added}");
    broker.given("CONFIG SET maxmemory 900kb");
    for request in [&add, "SET k v", "XSCHEDULE s IN 1 f v", "PUBLISH kept m", "COPY s t"] {
        assert_eq!(broker.ask(request), OOM, "{request}");
    }
    broker.given(
        "XGROUP CREATE s g 0\nXREADGROUP GROUP g c COUNT 5 STREAMS s >\nXAUTOCLAIM s g d 0 0\nPUBLISH other m\n\
         LMOVE l busy LEFT LEFT\nMULTI\nXACK s g 1\nLPOP l\nEXEC\nXTRIM s MAXLEN 10",
    );
    broker.given(&add);
    assert_eq!(broker.ask("INFO stats").info("evicted_keys"), "0");
    for request in
        ["SETRANGE k 400000000 x", "SETBIT k 4000000000 1", "BITFIELD k SET u8 4000000000 1"]
    {
        assert_eq!(broker.ask(request), OOM, "{request}");
    }
    assert!(
        broker.ask("CONFIG SET maxmemory-policy allkeys-lru").text().contains("must not throw")
    );
}

#[test]
fn a_transaction_that_meets_a_full_broker_does_nothing() {
    let mut broker = Simulation::new("");
    broker.given("SET a 1\nMULTI\nDEL a\nSET b 1");
    broker.call("other", "CONFIG SET maxmemory 1");
    assert!(
        broker.ask("EXEC").text().starts_with("EXECABORT Transaction discarded because of: OOM")
    );
    assert_eq!(broker.ask("EXISTS a b"), ":1");
}

#[cfg(feature = "lua")]
#[test]
fn a_full_broker_refuses_a_scripts_first_write_only() {
    let mut broker = Simulation::new("");
    broker.given("RPUSH l a\nCONFIG SET maxmemory 1");
    assert!(broker.ask(r#"EVAL "redis.call('set', 'k', 1)" 0"#).text().starts_with("OOM"));
    broker.given(r#"EVAL "redis.call('set', 'k', redis.call('lpop', 'l'))" 0"#);
    broker.send_words("a", &["EVAL", "#!lua\nreturn 1", "0"]);
    broker.send_words("a", &["EVAL", "#!lua flags=allow-oom\nreturn redis.call('incr', 'n')", "0"]);
    assert_eq!(broker.receive_all("a"), [OOM, ":1"]);
}

#[test]
fn naming_one_value_many_times_cannot_make_a_reply_of_any_size() {
    let mut broker = Simulation::new("max-reply-size 1mb");
    let (big, many) = ("x".repeat(400_000), |word: &str| format!("{word} ").repeat(50));
    broker.given(&format!("SET k {big}\nHSET h f {big}\nSADD u {big}\nRPUSH l k\nXADD s 1 f {big}\nXGROUP CREATE s g 0\nXREADGROUP GROUP g c STREAMS s >"));
    assert_eq!(broker.ask("MGET k k k").items().len(), 3);
    for request in [
        "MGET k k k k".into(),
        format!("HMGET h {}", many("f")),
        "SRANDMEMBER u -50".into(),
        format!("SORT l BY nosort {}", many("GET *")),
        format!("SORT l BY nosort {} STORE d", many("GET *")),
        format!("XREAD STREAMS {}{}", many("s"), many("0")),
    ] {
        assert!(broker.ask(&request).text().ends_with("larger than max-reply-size"), "{request}");
    }
    for request in [
        format!("XREADGROUP GROUP g c STREAMS {}{}", many("s"), many("0")),
        format!("XCLAIM s g c 0 {}", many("1")),
    ] {
        assert_eq!(broker.ask(&request).items().len(), 3, "{request}");
    }
    assert!(broker.ask("SRANDMEMBER u -10000001").text().contains("out of range"));
    broker.send_bytes("a", b"MULTI\r\nGET k\r\nGET k\r\nGET k\r\nGET k\r\nSET done 1\r\nEXEC\r\n");
    assert!(broker.is_closed("a"));
    assert_eq!(broker.ask("GET done"), "'1'");
}

#[test]
fn a_transaction_past_its_limit_is_refused_and_keeps_nothing() {
    let mut broker = Simulation::new("client-query-buffer-limit 1mb");
    let set = format!("SET k {}", "x".repeat(100_000));
    broker.given("MULTI");
    (0..5).for_each(|_| broker.given(&set));
    assert!(broker.ask(&set).text().contains("half of client-query-buffer-limit"));
    (0..50).for_each(|_| broker.given(&set));
    assert!(broker.ask("EXEC").text().starts_with("EXECABORT"));
    assert_eq!(broker.ask("EXISTS k"), ":0");
}

#[test]
fn a_client_that_never_reads_is_put_off_and_loses_nothing() {
    let mut broker = Simulation::new("");
    broker.given(&format!("SET k {}", "x".repeat(1 << 20)));
    broker.set_reading("a", false);
    broker.send_bytes("a", &b"GET k\r\nINCR n\r\n".repeat(100));
    let id = broker.id("a");
    broker.engine.end_of_input(id);
    assert_eq!(broker.ask("GET n"), "'63'");
    broker.set_reading("a", true);
    broker.settle();
    assert!(broker.receive_all("a").len() == 200 && broker.is_closed("a"));
}

#[test]
fn maxclients_follows_the_limit_on_descriptors() {
    let server = Server::aeddy_limited("-n 40");
    let mut crowd: Vec<_> = (0..8).map(|_| server.client()).collect();
    assert_eq!(crowd[7].call("CONFIG GET maxclients"), "['maxclients' '8']");
    assert_eq!(server.client().receive().unwrap(), "-ERR max number of clients reached");
    assert!(crowd[0].call("CONFIG SET maxclients 9").text().ends_with("try with 8"));
}

#[test]
fn memory_goes_back_to_the_system_after_a_trim() {
    let server = Server::aeddy(&[]);
    let mut client = server.client();
    let resident =
        || server.client().call("INFO memory").info("used_memory_rss").parse::<usize>().unwrap();
    let (before, batch) = (resident(), format!("XADD s * f {}\r\n", "x".repeat(1000)).repeat(1000));
    for n in 0..100 {
        // These stay, in among what is freed.
        client.send_bytes(format!("{batch}SET {n} {}\r\n", "y".repeat(5000)).as_bytes());
        (0..=1000).for_each(|_| _ = client.receive().unwrap());
    }
    assert!(resident() > before + (90 << 20));
    client.call("XTRIM s MAXLEN 1");
    wait_until("the memory is back", || resident() < before + (8 << 20));
}
