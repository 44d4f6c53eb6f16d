//! The examples, the experiments in docs/event-loop.md, traces and the timeline.

use crate::frameworks::succeed;
use crate::support::client::Client;
use crate::support::server::{AEDDY, Server, scratch_dir};
use serde_json::Value;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

/// The tests' own profile saves building everything again.
fn example(name: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--profile", "test", "--example", name, "--"]);
    cargo.current_dir(env!("CARGO_MANIFEST_DIR")).env_remove("RUST_LOG");
    cargo
}

/// Without numbers, and without what depends on the size of the machine's socket buffers.
fn gist(text: &str) -> Vec<String> {
    let lines =
        text.lines().filter(|line| !line.contains("ServerCron") && !line.contains(" is sent "));
    let lines = lines.map(|line| if line.starts_with("turn") { "turn" } else { line });
    lines.map(|line| line.replace(|letter: char| letter.is_ascii_digit(), "")).collect()
}

#[test]
#[ignore = "runs cargo"]
fn the_experiments_print_what_the_page_says() {
    let blocks = include_str!("../../docs/event-loop.md")
        .split("$ cargo run --quiet --example experiments ")
        .skip(1);
    let blocks: Vec<_> =
        blocks.map(|rest| rest.split("```").next().unwrap().split_once('\n').unwrap()).collect();
    assert_eq!(blocks.len(), 3);
    for (name, expected) in blocks {
        assert_eq!(gist(&succeed(example("experiments").arg(name))), gist(expected), "{name}");
    }
}

#[test]
#[ignore = "runs cargo"]
fn the_other_examples_run() {
    assert!(succeed(&mut example("embedded")).ends_with("333833500\n"));
    assert!(succeed(&mut example("timers")).contains("End"));

    let mut echo = example("echo").stdout(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(echo.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let mut client =
        Client::connect(greeting.rsplit(':').next().unwrap().parse().unwrap()).unwrap();
    // More than the sockets hold, so that the echo needs its write event.
    let sent: Vec<u8> = (0..20_000_000_u32).map(|index| (index % 251) as u8).collect();
    let (mut writer, mut received) =
        (Client::over(client.0.get_ref().try_clone().unwrap()), vec![0; sent.len()]);
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| writer.send_bytes(&sent));
        client.0.read_exact(&mut received)
    });
    echo.kill().and_then(|()| echo.wait()).unwrap();
    assert!(outcome.is_ok() && received == sent);
}

const HOSTILE_NAME: &str = "</script><img/src=x/onerror=document.title='x'>\"&amp;";

/// A server that has been killed while recording a PUBLISH.
fn traced() -> Server {
    let mut server = Server::aeddy(&["--loop-trace", "trace.json"]);
    let (mut subscriber, mut publisher) = (server.client(), server.client());
    subscriber.call("SUBSCRIBE secret-channel");
    publisher.send(&["CLIENT", "SETNAME", HOSTILE_NAME]);
    publisher.receive().unwrap();
    for request in [
        "AUTH secret-user secret-password",
        "secret-command",
        "PUBLISH secret-channel secret-payload",
        "PING",
        "PING",
    ] {
        publisher.call(request);
    }
    server.signal(libc::SIGKILL);
    server
}

fn events(server: &Server) -> Vec<Value> {
    serde_json::from_slice(&fs::read(server.dir.path().join("trace.json")).unwrap()).unwrap()
}

fn turn_of_publish(events: &[Value]) -> &Value {
    &events.iter().find(|event| event["name"].to_string().contains("runs PUBLISH")).unwrap()["args"]
        ["turn"]
}

#[test]
fn a_trace_has_each_step_in_order_and_nothing_that_was_said() {
    let events = events(&traced());
    assert!(!Value::from(&events[..]).to_string().contains("secret"));
    let mut turn: Vec<_> =
        events.iter().filter(|event| event["args"]["turn"] == *turn_of_publish(&events)).collect();
    turn.sort_by(|a, b| a["ts"].as_f64().partial_cmp(&b["ts"].as_f64()).unwrap());
    let kinds: Vec<_> = turn
        .iter()
        .map(|event| event["cat"].as_str().unwrap())
        .filter(|&kind| kind != "timer")
        .collect();
    assert_eq!(kinds, ["poll", "file", "command", "before-sleep", "flush", "flush"]);
}

#[test]
fn a_trace_stops_at_its_limit_and_stays_whole() {
    let server = Server::aeddy(&["--loop-trace", "trace.json"]);
    let mut client = server.client();
    while !server.log().contains("reached 32 MB") {
        client.send_bytes(&b"PING\r\n".repeat(10_000));
        (0..10_000).for_each(|_| drop(client.receive().unwrap()));
    }
    assert!(fs::metadata(server.dir.path().join("trace.json")).unwrap().len() <= 32 << 20);
    assert!(events(&server).len() > 100_000);
}

#[test]
fn the_timeline_names_a_file_that_is_no_trace() {
    let dir = scratch_dir();
    for contents in ["", "[]", "[{\"name\": 1}]"] {
        fs::write(dir.path().join("odd.json"), contents).unwrap();
        let output = Command::new(AEDDY)
            .args(["timeline", "odd.json"])
            .current_dir(dir.path())
            .output()
            .unwrap();
        assert!(
            !output.status.success()
                && String::from_utf8_lossy(&output.stderr).contains("odd.json is not")
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_timeline_steps_through_turns_in_a_browser_and_names_stay_text() {
    let server = traced();
    let (dir, events) = (server.dir.path(), events(&server));
    succeed(Command::new(AEDDY).args(["timeline", "trace.json"]).current_dir(dir));
    let shown_after = |actions: &str| {
        let page = fs::read_to_string(dir.join("trace.html")).unwrap();
        fs::write(dir.join("driven.html"), format!("{page}<script>{actions}</script>")).unwrap();
        let mut chromium = Command::new("chromium");
        chromium.args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-first-run",
            "--dump-dom",
        ]);
        chromium.arg(format!("--user-data-dir={}/profile", dir.display()));
        let dom = succeed(chromium.arg(format!(
            "file://{}/driven.html#{}",
            dir.display(),
            turn_of_publish(&events)
        )));
        dom.split_once("<h2").unwrap().1.split_once("<dl").unwrap().0.to_owned()
    };
    let publish = shown_after("");
    assert!(
        publish.contains("because client 2 is readable") && publish.contains("client 1 is sent"),
        "{publish}"
    );
    assert!(
        publish.contains("&lt;/script&gt;&lt;img/src=x")
            && publish.contains("&amp;amp;) runs PUBLISH")
            && !publish.contains("<img")
    );
    assert!(shown_after("document.getElementById('next').click()").contains("runs PING"));
}
