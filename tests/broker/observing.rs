//! MONITOR, SLOWLOG, LATENCY and CLIENT PAUSE, and the tools that operators watch with.

use crate::frameworks::succeed;
use crate::simulation::Simulation;
use crate::support::server::{Server, free_port, peer_program, wait_until};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};

#[test]
fn a_monitor_sees_each_request_on_one_line_and_is_dropped_if_it_stalls() {
    let mut broker = Simulation::new("client-output-buffer-limit replica 1mb 0 0");
    broker.call("monitor", "MONITOR");
    broker.send_words("a", &["SET", "k", "a\r\n+\"é"]);
    broker.given("CONFIG GET hz\nSELECT 2\nMULTI\nGET k\nEXEC");
    let lines = broker.receive_all("monitor");
    let lines: Vec<_> = lines
        .iter()
        .map(|line| line.text().replace("1800000000.000000 ", "").replace(" local:0", ""))
        .collect();
    assert_eq!(
        lines,
        [
            r#"[0] "SET" "k" "a\r\n+\"\xc3\xa9""#,
            r#"[2] "SELECT" "2""#,
            r#"[2] "MULTI""#,
            r#"[2] "GET" "k""#,
            r#"[2] "EXEC""#
        ]
    );
    broker.set_reading("monitor", false);
    broker.given(&format!("ECHO {}", "x".repeat(2 << 20)));
    assert!(broker.is_closed("monitor"));
}

#[test]
fn the_slow_log_is_bounded_in_every_way() {
    let mut broker = Simulation::new("slowlog-log-slower-than 0\nslowlog-max-len 3");
    broker.send_bytes(
        "a",
        format!(
            "PING\r\nPING\r\nPING\r\nPING\r\nRPUSH {} {}\r\n",
            "k".repeat(130),
            "v ".repeat(40)
        )
        .as_bytes(),
    );
    let log = broker.ask("SLOWLOG GET");
    let (newest, words) = (log.items()[0].items(), log.items()[0].items()[3].items());
    assert!(log.items().len() == 3 && newest[0] == ":4" && words.len() == 32);
    assert!(
        words[1].text().ends_with("k... (2 more bytes)")
            && words[31] == "'... (11 more arguments)'"
    );
    broker.given("CONFIG SET slowlog-log-slower-than -1\nSLOWLOG RESET");
    assert_eq!(broker.ask("SLOWLOG LEN"), ":0");
    assert_eq!(
        broker.ask("LATENCY HISTOGRAM ping nope"),
        "['ping' ['calls' :4 'histogram_usec' [:1 :4]]]"
    );
}

#[test]
fn a_slow_command_shows_in_the_slow_log_in_latency_and_in_the_loops_figures() {
    let server =
        Server::aeddy(&["--latency-monitor-threshold", "1", "--slowlog-log-slower-than", "1000"]);
    let mut client = server.client();
    client.call(&format!("MSET a {} b {}", "ab".repeat(1500), "ba".repeat(1500)));
    client.call("LCS a b LEN");
    assert!(client.call("SLOWLOG GET").to_string().contains("['LCS' 'a' 'b' 'LEN']"));
    assert_eq!(client.call("LATENCY LATEST").items()[0].items()[0], "'command'");
    assert!(!client.call("LATENCY HISTORY command").items().is_empty());
    let longest: u64 =
        client.call("INFO stats").info("eventloop_longest_turn_usec").parse().unwrap();
    assert!(longest >= 1000);
    assert_eq!(client.call("LATENCY RESET command nope"), ":1");
}

#[test]
fn while_writes_are_paused_nothing_changes() {
    let mut broker =
        Simulation::new("stream-policy old max-age 1s\ngroup-policy * * redeliver-after 1s");
    broker.given("SET k v PX 500\nXADD old * f v\nXSCHEDULE due IN 500 f v\nXADD s 1 f v\nXGROUP CREATE s g 0\nXREADGROUP GROUP g c STREAMS s >");
    broker.send("reader", "XREADGROUP GROUP g d BLOCK 0 STREAMS s >");
    broker.engine.start_journal();
    broker.given("CLIENT PAUSE 5000 WRITE");
    broker.send_bytes("writer", b"PING\r\nINCR n\r\nPING\r\n");
    broker.send("publisher", "PUBLISH c m");
    broker.sleep_ms(4999);
    assert_eq!(
        [broker.ask("GET k"), broker.ask("TTL k"), broker.ask("EXISTS k")],
        ["$-1", ":-2", ":0"]
    );
    assert_eq!(broker.engine.take_journal().escape_ascii().to_string(), "");
    assert!(broker.receive_all("writer") == ["+PONG"] && broker.receive("publisher").is_none());

    broker.sleep_ms(200);
    assert_eq!(broker.receive_all("writer"), [":1", "+PONG"]);
    assert!(broker.receive("reader").is_some() && broker.receive("publisher").is_some());
    assert_eq!([broker.ask("XLEN old"), broker.ask("XLEN due")], [":0", ":1"]);
}

#[test]
fn a_pause_can_hold_everything_and_can_be_ended() {
    let mut broker = Simulation::new("");
    broker.given("CLIENT PAUSE 100");
    broker.send("a", "PING");
    assert!(broker.receive("a").is_none());
    broker.sleep_ms(100);
    assert_eq!(broker.receive("a").unwrap(), "+PONG");
    broker.send_bytes("a", b"MULTI\r\nINCR n\r\n");
    broker.given("CLIENT PAUSE 100000 WRITE");
    broker.send("a", "EXEC");
    assert_eq!(broker.receive_all("a").len(), 2);
    broker.given("CLIENT UNPAUSE");
    assert_eq!(broker.receive("a").unwrap(), "[:1]");
}

#[test]
#[ignore = "needs redis-cli"]
fn redis_clis_modes_work() {
    let server = Server::aeddy(&[]);
    let cli = |arguments: &[&str]| {
        let mut command = Command::new(peer_program("redis-cli"));
        command.args(["-p", &server.port.to_string()]).args(arguments);
        command
    };
    let input = server.dir.path().join("input");
    std::fs::write(&input, "XADD jobs * f v\r\nSET k value\r\n".repeat(500)).unwrap();
    assert!(
        succeed(cli(&["--pipe"]).stdin(std::fs::File::open(input).unwrap()))
            .contains("errors: 0, replies: 1000")
    );
    assert!(succeed(&mut cli(&["--bigkeys"])).contains(r#""jobs" has 500 entries"#));
    assert_eq!(succeed(&mut cli(&["--scan", "--pattern", "j*"])), "jobs\n");
    assert_eq!(
        succeed(&mut cli(&["--latency", "--raw", "-i", "0.1"])).split_whitespace().count(),
        4
    );
    let mut stat = cli(&["--stat", "-i", "0.001"]).stdout(Stdio::piped()).spawn().unwrap();
    let row = BufReader::new(stat.stdout.take().unwrap()).lines().nth(2).unwrap().unwrap();
    stat.kill().and_then(|()| stat.wait()).unwrap();
    assert!(row.starts_with("2 "), "{row}");
}

#[test]
#[ignore = "needs prometheus-redis-exporter"]
fn the_prometheus_exporter_reports_streams() {
    let (server, address) = (Server::aeddy(&[]), format!("127.0.0.1:{}", free_port()));
    for request in
        ["XADD jobs * f v", "XGROUP CREATE jobs g 0", "XREADGROUP GROUP g c STREAMS jobs >"]
    {
        server.client().call(request);
    }
    let mut exporter = Command::new("prometheus-redis-exporter")
        .args([
            "--redis.addr",
            &format!("127.0.0.1:{}", server.port),
            "--web.listen-address",
            &address,
            "--check-streams",
            "j*",
        ])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the exporter is up", || std::net::TcpStream::connect(&address).is_ok());
    let (mut web, mut page) = (std::net::TcpStream::connect(&address).unwrap(), String::new());
    web.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")
        .and_then(|()| web.read_to_string(&mut page))
        .unwrap();
    exporter.kill().and_then(|()| exporter.wait()).unwrap();
    for metric in [
        "redis_up 1",
        "redis_exporter_last_scrape_error{err=\"\"} 0",
        "redis_slowlog_length",
        "redis_commands_total{cmd=\"xadd\"} 1",
        "redis_stream_length{db=\"db0\",stream=\"jobs\"} 1",
        "redis_stream_group_messages_pending{db=\"db0\",group=\"g\",stream=\"jobs\"} 1",
    ] {
        assert!(page.contains(metric), "{metric} in {page}");
    }
}
