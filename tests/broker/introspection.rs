//! What the server says about itself: INFO, CLIENT LIST, COMMAND and HELP.

use crate::simulation::Simulation;
use crate::support::server::Server;
use crate::support::value::Value;

#[test]
fn info_counts_what_happened() {
    let mut broker = Simulation::new("");
    broker.send_bytes("a", b"XADD s 1-1 f v\r\nXADD s 1-1 f v\r\nXADD s\r\nXLEN s\r\nXLEN t\r\nXACK s g 1\r\nXPENDING s g\r\n");
    broker.send("b", "XREAD BLOCK 9 STREAMS x y $ $");
    broker.send("c", "PSUBSCRIBE p*");
    broker.send("d", "WATCH s");
    let info = broker.ask("INFO everything");
    for (field, value) in [
        ("redis_version", "8.8.0"),
        ("aeddy_version", env!("CARGO_PKG_VERSION")),
        ("connected_clients", "5"),
        ("blocked_clients", "1"),
        ("clients_in_timeout_table", "1"),
        ("total_blocking_keys", "2"),
        ("pubsub_clients", "1"),
        ("pubsub_patterns", "1"),
        ("watching_clients", "1"),
        ("total_commands_processed", "9"),
        ("keyspace_hits", "2"),
        ("keyspace_misses", "3"),
        ("cmdstat_xadd", "calls=2,usec=0,usec_per_call=0.00,rejected_calls=1,failed_calls=1"),
        ("errorstat_ERR", "count=2"),
        ("errorstat_NOGROUP", "count=1"),
        ("total_error_replies", "3"),
    ] {
        assert_eq!(info.info(field), value, "{field}");
    }
    broker.given("CONFIG RESETSTAT");
    assert_eq!(
        ["total_error_replies", "keyspace_hits"].map(|field| broker.info(field)),
        ["0", "0"]
    );
}

#[test]
fn info_takes_section_names_in_any_case() {
    let mut broker = Simulation::new("");
    let mut titles = |request| {
        let text = broker.ask(request).text();
        text.lines().filter_map(|line| line.strip_prefix("# ")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(titles("INFO KeySpace nonsense CPU"), "CPU Keyspace");
    assert_eq!(titles("INFO nonsense"), "");
    assert!(
        !titles("INFO").contains("Commandstats") && titles("INFO all").contains("Commandstats")
    );
}

#[test]
fn the_rate_of_commands_is_measured_by_cron() {
    let mut broker = Simulation::new("");
    for _ in 0..300 {
        broker.given("PING");
        broker.sleep_ms(10);
    }
    assert_eq!(broker.info("instantaneous_ops_per_sec"), "100");
}

#[test]
fn client_list_describes_and_client_kill_selects() {
    let mut broker = Simulation::new("");
    broker.send_bytes("worker", b"CLIENT SETNAME w\r\nCLIENT SETINFO LIB-NAME lib\r\nSELECT 3\r\nXREAD BLOCK 0 STREAMS s $\r\n");
    broker.sleep_ms(2000);
    broker.call("listener", "SUBSCRIBE c");
    let list = broker.ask("CLIENT LIST").text();
    assert_eq!(list.lines().count(), 3);
    for field in
        ["id=1", "name=w", "age=2", "flags=b", "db=3", "cmd=xread", "lib-name=lib", "tot-cmds=4"]
    {
        assert!(
            list.lines().next().unwrap().split(' ').any(|found| found == field),
            "{field} in {list}"
        );
    }
    assert!(broker.ask("CLIENT LIST TYPE pubsub").text().starts_with("id=2 "));
    assert!(broker.ask("CLIENT INFO").text().starts_with("id=3 "));
    assert_eq!(broker.ask("CLIENT KILL MAXAGE 2"), ":1");
    assert!(broker.is_closed("worker") && !broker.is_closed("listener"));
    assert_eq!(broker.ask("CLIENT KILL TYPE normal"), ":0");
    assert_eq!(broker.ask("CLIENT KILL USER default SKIPME no"), ":2");
    assert!(broker.is_closed("admin") && broker.is_closed("listener"));
}

#[test]
fn every_container_has_help_and_every_command_has_docs() {
    let mut broker = Simulation::new("");
    for name in broker.ask("COMMAND LIST").items().iter().map(Value::text) {
        assert!(
            broker.ask(&format!("COMMAND DOCS {name}")).items()[1]
                .field("summary")
                .text()
                .ends_with('.'),
            "{name}"
        );
        if let Some((container, own)) = name.split_once('|') {
            let help = broker.ask(&format!("{container} HELP"));
            assert!(
                help.items().iter().any(|line| line.text().starts_with(&own.to_uppercase())),
                "{name}"
            );
        }
    }
    assert_eq!(broker.ask("COMMAND COUNT").number() as usize, broker.ask("COMMAND").items().len());
}

#[test]
fn command_docs_give_the_arguments_as_a_tree() {
    let docs = Simulation::new("").ask("COMMAND DOCS xrange");
    let arguments = docs.items()[1].field("arguments").items();
    assert_eq!(
        arguments[0],
        "['name' 'key' 'type' 'key' 'display_text' 'key' 'key_spec_index' :0]"
    );
    assert_eq!(
        arguments[3],
        "['name' 'count' 'type' 'string' 'display_text' 'count' 'token' 'COUNT' 'flags' [+optional]]"
    );
}

#[test]
#[ignore = "needs Redis 8.8"]
fn command_info_agrees_with_redis() {
    let (mut broker, redis) = (Simulation::new(""), Server::redis(&[]));
    let mut redis = redis.client();
    for name in broker
        .ask("COMMAND LIST")
        .items()
        .iter()
        .map(Value::text)
        .filter(|name| !name.contains("schedule"))
    {
        let request = format!("COMMAND INFO {name}");
        let [ours, theirs] = [broker.ask(&request), redis.call(&request)].map(|reply| {
            let info = reply.items()[0].items();
            let keys = info[8].items().iter().flat_map(|keys| {
                ["flags", "begin_search", "find_keys"].map(|name| keys.field(name))
            });
            info[..7].iter().chain(keys).cloned().collect::<Vec<_>>()
        });
        assert_eq!(ours, theirs);
    }
}

#[test]
#[ignore = "needs Redis 8.8"]
fn info_uses_redis_field_names_in_redis_sections() {
    let (mut broker, redis) = (Simulation::new(""), Server::redis(&[]));
    let mut redis = redis.client();
    for section in
        ["server", "clients", "memory", "persistence", "stats", "replication", "cpu", "cluster"]
    {
        let (ours, theirs) = (
            broker.ask(&format!("INFO {section}")).text(),
            redis.call(&format!("INFO {section}")).text(),
        );
        for (name, _) in ours.lines().filter_map(|line| line.split_once(':')) {
            let is_ours_alone = [
                "server_name",
                "aeddy_",
                "eventloop_",
                "stream_",
                "pubsub_archived",
                "pubsub_publisher",
            ]
            .iter()
            .any(|start| name.starts_with(start));
            assert!(is_ours_alone || theirs.contains(&format!("\n{name}:")), "{name} in {section}");
        }
    }
}
