//! Real Sentinels over aeddy servers, and the guide to moving in.

use crate::frameworks::succeed;
use crate::replication::{assert_same_data, catch_up, fill, follow, info};
use crate::support::client::Client;
use crate::support::server::{Server, free_port, peer_program, peers_dir, scratch_dir, wait_until};
use std::process::{Child, Command, Stdio};

const GUIDE: &str = include_str!("../../docs/replication.md");

/// The code in the guide that follows this text.
fn block_after(text: &str) -> &'static str {
    GUIDE.split_once(text).unwrap().1.split("```").nth(1).unwrap().split_once('\n').unwrap().1
}

struct Sentinel(Child, u16);

impl Drop for Sentinel {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs redis-sentinel and redis-py"]
fn sentinel_fails_over_and_nothing_that_wait_confirmed_is_lost() {
    let [mut primary, a, b] = [(); 3].map(|()| Server::aeddy_in(&scratch_dir(), &[]));
    [&a, &b].into_iter().for_each(|replica| follow(replica, &primary));
    let dir = scratch_dir();
    let sentinels = [(); 3].map(|()| {
        let port = free_port();
        let settings = block_after("sentinel.conf")
            .replace("10.0.0.1 6379", &format!("127.0.0.1 {}", primary.port));
        let file = dir.path().join(port.to_string());
        std::fs::write(
            &file,
            format!(
                "bind 127.0.0.1\nport {port}\n{}",
                settings.replace("5000", "1000").replace("60000", "3000")
            ),
        )
        .unwrap();
        Sentinel(
            Command::new(peer_program("redis-sentinel"))
                .arg(file)
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
            port,
        )
    });
    for sentinel in &sentinels {
        wait_until("it knows the others", || {
            Client::connect(sentinel.1).is_ok_and(|mut client| {
                client.call("INFO sentinel").text().contains("slaves=2,sentinels=3")
            })
        });
    }

    let (mut writer, mut confirmed) = (primary.client(), Vec::new());
    writer.call("XGROUP CREATE jobs g 0 MKSTREAM");
    for _ in 0..200 {
        confirmed.push(writer.call("XADD jobs * f v").text());
        writer.call("XREADGROUP GROUP g doomed STREAMS jobs >");
        assert_ne!(writer.call("WAIT 1 0"), ":0");
    }
    writer.send_bytes(&b"XADD jobs * f unconfirmed\r\n".repeat(5000));
    primary.signal(libc::SIGKILL);

    let chosen = || {
        Client::connect(sentinels[0].1)
            .unwrap()
            .call("SENTINEL GET-MASTER-ADDR-BY-NAME jobs")
            .items()[1]
            .text()
    };
    wait_until("a replica is promoted", || chosen() != primary.port.to_string());
    let (new, other) = if chosen() == a.port.to_string() { (&a, &b) } else { (&b, &a) };
    // A Sentinel names the new primary before it lists it, which is what clients go by.
    let listed = format!("status=ok,address=127.0.0.1:{},", new.port);
    for sentinel in &sentinels {
        wait_until("the failover has ended", || {
            Client::connect(sentinel.1).unwrap().call("INFO sentinel").text().contains(&listed)
        });
    }
    let claimed = new.client().call("XAUTOCLAIM jobs g heir 0 0 COUNT 999");
    assert_eq!(
        claimed.items()[1].items().iter().map(|entry| entry.items()[0].text()).collect::<Vec<_>>(),
        confirmed
    );

    let script = block_after("A client that")
        .replace(r#""10.0.0.1", 26379"#, &format!(r#""127.0.0.1", {}"#, sentinels[0].1));
    succeed(Command::new(peers_dir().join("apps/venv/bin/python")).args(["-c", &script]));
    assert_eq!(new.ask("XREVRANGE jobs + - COUNT 1").items()[0].items()[1], "['task' 'resize']");

    let mut old = Server::aeddy_in(&primary.dir, &["--port", &primary.port.to_string()]);
    old.port = primary.port;
    wait_until("the old primary has rejoined", || info(&old, "role") == "slave");
    for replica in [&old, other] {
        catch_up(replica, new);
        assert_eq!(replica.ask("XRANGE jobs - +"), new.ask("XRANGE jobs - +"));
    }
    assert_eq!(info(new, "sync_partial_ok"), "1");
}

#[test]
#[ignore = "needs Redis 8.8"]
fn the_guides_commands_run_as_written() {
    let (redis, ours) =
        (Server::peer_in(&scratch_dir(), "redis", &[]), Server::aeddy_in(&scratch_dir(), &[]));
    fill(&redis, 0, 100);
    let path =
        format!("{}:{}", peers_dir().join("redis/bin").display(), std::env::var("PATH").unwrap());
    let run = |title: &str, dir: &std::path::Path| {
        let script = block_after(title)
            .replace("6379", "OLD")
            .replace("6380", &ours.port.to_string())
            .replace("OLD", &redis.port.to_string());
        succeed(Command::new("sh").args(["-ec", &script]).env("PATH", &path).current_dir(dir))
    };
    let dir = scratch_dir();
    run("## Move in from files", dir.path());
    assert_same_data(&Server::aeddy_in(&dir, &[]), &redis, "by file");
    run("## Move in while Redis is running", dir.path());
    assert_eq!([info(&ours, "role"), info(&redis, "role")], ["master", "slave"]);
    wait_until("Redis follows", || info(&redis, "master_link_status") == "up");
    assert_eq!(ours.client().call("SET after 1"), "+OK");
    catch_up(&redis, &ours);
    assert_same_data(&ours, &redis, "by replication");
}
