//! Passwords and users.

use crate::simulation::Simulation;
use crate::support::server::{Server, scratch_dir};
use crate::support::value::Value;
use aeddy::testing::Peer;

const NOAUTH: &str = "-NOAUTH Authentication required.";
const NO_KEY: &str = "-NOPERM No permissions to access a key";
const NO_CHANNEL: &str = "-NOPERM No permissions to access a channel";

/// The client `u` is logged in with these rules.
fn with_user(rules: &str) -> Simulation {
    let mut broker = Simulation::new(&format!("user u on >p {rules}"));
    assert_eq!(broker.call("u", "AUTH u p"), "+OK");
    broker
}

#[test]
fn nothing_runs_before_the_password() {
    let mut broker = Simulation::new("requirepass secret");
    for request in ["PING", "GET k", "MULTI", "SUBSCRIBE c", "CONFIG GET requirepass"] {
        assert_eq!(broker.call("a", request), NOAUTH);
    }
    assert!(broker.call("a", "HELLO 3").text().starts_with("NOAUTH"));
    for guess in ["AUTH secre", "AUTH secrets", "AUTH nobody secret", "HELLO 3 AUTH default x"] {
        assert!(broker.call("a", guess).text().starts_with("WRONGPASS"), "{guess}");
    }
    assert_eq!(broker.call("a", "AUTH secret"), "+OK");
    assert_eq!(broker.call("a", "PING"), "+PONG");
    assert_eq!(broker.call("a", "RESET"), "+RESET");
    assert_eq!(broker.call("a", "PING"), NOAUTH);
    assert_eq!(*broker.call("b", "HELLO 3 AUTH default secret").field("proto"), ":3");
    assert_eq!(broker.call("b", "INFO stats").info("acl_access_denied_auth"), "4");
}

#[test]
fn a_password_set_at_run_time_binds_new_connections_and_lifts_protected_mode() {
    let mut broker = Simulation::new("");
    let (remote, local) = ("192.0.2.1:1".parse().unwrap(), "192.0.2.2:1".parse().unwrap());
    let peer = Peer::Tcp { remote, local, fd: 0 };
    assert!(broker.engine.connect(peer).unwrap_err().starts_with("-DENIED"));
    broker.given("CONFIG SET requirepass secret\nPING");
    assert_eq!(broker.call("a", "PING"), NOAUTH);
    assert!(broker.engine.connect(peer).is_ok());
    broker.given("CONFIG SET requirepass ''");
    assert_eq!(broker.call("a", "PING"), "+PONG");
    broker.given("CONFIG SET requirepass other");
    assert_eq!(broker.call("a", "PING"), NOAUTH);
}

#[test]
fn requests_are_small_until_the_login() {
    for (request, error) in [("*11\r\n", "multibulk"), ("*1\r\n$16385\r\n", "bulk")] {
        let mut broker = Simulation::new("requirepass secret");
        broker.send_words("a", &vec!["x".repeat(16_384); 10]);
        assert!(broker.receive("a").unwrap().text().starts_with("ERR unknown command"));
        broker.send_bytes("a", request.as_bytes());
        let expected = format!("ERR Protocol error: unauthenticated {error} length");
        assert!(broker.receive("a").unwrap().text() == expected && broker.is_closed("a"));
    }
    let mut broker = Simulation::new("requirepass secret");
    let long = "x".repeat(20_000);
    broker.send_bytes(
        "a",
        format!("*2\r\n$4\r\nAUTH\r\n$6\r\nsecret\r\n*2\r\n$4\r\nECHO\r\n$20000\r\n{long}\r\n")
            .as_bytes(),
    );
    assert_eq!(broker.receive_all("a")[1].text(), long);
    broker.set_reading("b", false);
    broker.send_bytes("b", &b"PING\n".repeat(10_000));
    assert!(broker.is_closed("b"));
}

#[test]
fn each_kind_of_rule_refuses_what_it_leaves_out() {
    let mut broker = with_user(
        "~own:* %R~in:* %W~out:* &news.* +@read +@write +@pubsub -del +select|0 +config|get (+del ~tmp:*)",
    );
    for request in [
        "SET own:1 v GET",
        "GET in:1",
        "SET out:1 v",
        "STRLEN out:1",
        "SELECT 0",
        "CONFIG GET hz",
        "DEL tmp:1",
        "PUBLISH news.1 m",
        "BITFIELD in:1 GET u8 0",
        "SORT own:l BY nosort",
    ] {
        assert!(!broker.call("u", request).is_error(), "{request}");
    }
    for (request, name) in
        [("PING", "ping"), ("SELECT 1", "select"), ("CONFIG SET hz 1", "config|set")]
    {
        assert_eq!(
            broker.call("u", request).text(),
            format!("NOPERM User u has no permissions to run the '{name}' command")
        );
    }
    for request in [
        "GET other",
        "SET in:1 v",
        "GET out:1",
        "SET out:1 v GET",
        "MGET own:1 other",
        "DEL own:1",
        "XREAD COUNT 1 STREAMS own:s other 0 0",
        "SORT own:l STORE other",
        "ZUNIONSTORE own:z 1 other",
        "XSCHEDULE other IN 1 f v",
        "BITFIELD in:1 SET u8 0 1",
    ] {
        assert_eq!(broker.call("u", request), NO_KEY, "{request}");
    }
    for request in
        ["PUBLISH other m", "SPUBLISH other m", "SUBSCRIBE news.1 other", "PSUBSCRIBE news.a*"]
    {
        assert_eq!(broker.call("u", request), NO_CHANNEL, "{request}");
    }
    for option in ["BY", "GET"] {
        assert!(
            broker.call("u", &format!("SORT own:l {option} *")).text().contains("insufficient ACL")
        );
    }
    let log = broker.ask("ACL LOG 1");
    assert_eq!(
        ["reason", "object", "username"].map(|name| log.items()[0].field(name).text()),
        ["channel", "news.a*", "u"]
    );
}

#[test]
fn rules_bind_transactions_waits_and_subscriptions_that_began_under_others() {
    let mut broker = with_user("~* &* +@all");
    for name in ["waiter", "listener", "other"] {
        broker.call(name, "AUTH u p");
    }
    broker.send_bytes("u", b"MULTI\r\nSET a 1\r\nSET b 1\r\n");
    broker.send("waiter", "BLPOP l 0");
    broker.call("listener", "SUBSCRIBE c");
    broker.call("other", "SUBSCRIBE d");
    broker.given("ACL SETUSER u resetkeys ~a resetchannels &d\nRPUSH l x");
    broker.receive_all("u");
    let replies = broker.call("u", "EXEC");
    assert!(
        replies.items()[0] == "+OK"
            && replies.items()[1].text().starts_with("NOPERM ACLs rules changed")
    );
    assert_eq!(broker.receive("waiter").unwrap(), NO_KEY);
    assert_eq!([broker.ask("EXISTS b"), broker.ask("LLEN l")], [":0", ":1"]);
    assert!(broker.is_closed("listener") && !broker.is_closed("other"));

    broker.send_bytes("u", b"MULTI\r\nACL DELUSER u\r\nDEL a\r\nEXEC\r\n");
    assert!(broker.is_closed("u") && broker.is_closed("other"));
    assert_eq!(broker.ask("EXISTS a"), ":1");
}

#[cfg(feature = "lua")]
#[test]
fn rules_bind_scripts() {
    let mut broker = with_user("~a +eval +get");
    for call in ["'get', 'b'", "'set', 'a', 1"] {
        let error = broker.call("u", &format!(r#"EVAL "return redis.call({call})" 0"#)).text();
        assert!(error.starts_with("ERR ACL failure in script"), "{error}");
        assert_eq!(
            broker.call("u", &format!(r#"EVAL "return redis.acl_check_cmd({call})" 0"#)),
            "$-1"
        );
    }
    assert_eq!(broker.call("u", r#"EVAL "return redis.acl_check_cmd('get', 'a')" 0"#), ":1");
}

#[test]
fn the_aclfile_keeps_users_exactly_and_a_bad_one_changes_nothing() {
    let dir = scratch_dir();
    let file = dir.path().join("users.acl");
    std::fs::write(&file, "\u{feff}# The team.\r\nuser u on >p ~* +get -pfadd\r\n").unwrap();
    let mut broker = Simulation::new(&format!("aclfile {}\nrequirepass secret", file.display()));
    assert_eq!(broker.ask("PING"), NOAUTH);
    broker.given("AUTH secret");
    broker.send_words("admin", &["ACL", "SETUSER", "o'dd", "~a\"b", "(~a) +get)", "(+set ~s)"]);
    broker.receive("admin");
    let users = broker.ask("ACL LIST");
    broker.given("ACL SAVE\nACL DELUSER u\nACL LOAD");
    assert_eq!(broker.ask("ACL LIST"), users);

    std::fs::write(&file, "user a on\nuser b hunter2\n").unwrap();
    let error = broker.ask("ACL LOAD").text();
    assert!(
        error.contains("line 2: user b: rule 1: Syntax error") && !error.contains("hunter2"),
        "{error}"
    );
    assert_eq!(broker.ask("ACL LIST"), users);
}

#[test]
fn passwords_stay_out_of_the_log_the_trace_the_monitor_and_the_slow_log() {
    let server = Server::aeddy(&[
        "--loglevel",
        "debug",
        "--slowlog-log-slower-than",
        "0",
        "--loop-trace",
        "trace",
    ]);
    let (mut monitor, mut client) = (server.client(), server.client());
    monitor.call("MONITOR");
    for request in [
        "AUTH hunter2",
        "AUTH u hunter2",
        "HELLO 3 AUTH u hunter2",
        "ACL SETUSER u >hunter2",
        "CONFIG SET hz 10 masterauth hunter2",
        "CONFIG SET requirepas hunter2",
        "ECHO end",
    ] {
        client.call(request);
    }
    let seen: Vec<_> = (0..4).map(|_| monitor.receive().unwrap().text()).collect();
    let all = format!(
        "{seen:?} {} {} {}",
        client.call("SLOWLOG GET -1"),
        client.call("ACL LOG"),
        server.log()
    );
    client.send(&["SHUTDOWN"]);
    assert!(client.receive().is_err());
    let all = all + &std::fs::read_to_string(server.dir.path().join("trace")).unwrap();
    assert!(all.matches("(redacted)").count() >= 10 && !all.contains("hunter2"), "{all}");
}

#[test]
#[ignore = "needs Redis 8.8"]
fn random_rules_are_described_and_judged_as_on_redis() {
    let rules = [
        "on",
        "off",
        ">a",
        "<a",
        "nopass",
        "resetpass",
        "reset",
        "~a*",
        "%R~b*",
        "%W~b*",
        "%W~c",
        "allkeys",
        "resetkeys",
        "&a*",
        "allchannels",
        "resetchannels",
        "+@all",
        "-@all",
        "+@read",
        "-@write",
        "+@stream",
        "-@dangerous",
        "+get",
        "-get",
        "+set",
        "+client",
        "-client|list",
        "+client|id",
        "+select|0",
        "-select",
        "+publish",
        "+psubscribe",
        "+xreadgroup",
        "'(+set ~c)'",
        "clearselectors",
        "+nope",
        "%X~a",
        "+pfadd",
        "-@geo",
    ];
    let requests = [
        "GET a",
        "GET b",
        "SET b v",
        "SET b v GET",
        "SET c v",
        "STRLEN c",
        "SELECT 0",
        "SELECT 1",
        "CLIENT ID",
        "CLIENT LIST",
        "PUBLISH a m",
        "PSUBSCRIBE a*",
        "PSUBSCRIBE ab",
        "XREADGROUP GROUP g c STREAMS b >",
        "LMOVE b c LEFT LEFT",
        "DELEX c IFEQ v",
        "KEYS *",
        "AUTH p",
    ];
    let redis = Server::redis(&[]);
    let mut redis = redis.client();
    for seed in crate::differential::seeds(0..200) {
        let (mut broker, mut random) = (Simulation::new(""), fastrand::Rng::with_seed(seed));
        redis.call("ACL DELUSER u");
        let mut agree = |request: String| -> Value {
            let ours = broker.ask(&request);
            assert_eq!(ours, redis.call(&request), "seed {seed}: {request}");
            ours
        };
        for _ in 0..12 {
            agree(format!("ACL SETUSER u {}", random.choice(rules).unwrap()));
            agree("ACL GETUSER u".into());
        }
        agree("ACL LIST".into());
        requests.iter().for_each(|request| _ = agree(format!("ACL DRYRUN u {request}")));
    }
}

#[test]
fn nothing_of_a_web_request_runs_and_earlier_replies_are_kept() {
    for start in ["POST / HTTP/1.1", "SET /k HTTP/1.1", "GET /k HTTP/1.0", "host: here"] {
        let mut broker = Simulation::new("");
        broker.send_bytes("a", format!("PING\r\n{start}\r\n\r\nSET k v\r\n").as_bytes());
        assert!(broker.receive_all("a") == ["+PONG"] && broker.is_closed("a"), "{start}");
        assert_eq!(broker.ask("DBSIZE"), ":0");
    }
}
