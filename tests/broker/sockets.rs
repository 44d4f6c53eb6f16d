//! The broker over real sockets.

use crate::program::refusal;
use crate::support::client::Client;
use crate::support::server::{Server, scratch_dir, wait_until};
use crate::support::value::encode;
use std::io::Write;
use std::net::{Ipv6Addr, Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering};

#[test]
fn serves_ipv4_ipv6_and_a_unix_socket_together() {
    // A socket's path is limited to about a hundred bytes, and the checkout may lie deep.
    let short = tempfile::tempdir().unwrap();
    let path = short.path().join("socket");
    let server = Server::aeddy(&[
        "--bind",
        "127.0.0.1",
        "-::1",
        "--unixsocket",
        path.to_str().unwrap(),
        "--unixsocketperm",
        "700",
    ]);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let mut subscribers = vec![Client::over(UnixStream::connect(path).unwrap())];
    // Not every machine has IPv6.
    if TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).is_ok() {
        subscribers
            .push(Client::over(TcpStream::connect((Ipv6Addr::LOCALHOST, server.port)).unwrap()));
    }
    subscribers.iter_mut().for_each(|subscriber| drop(subscriber.call("SUBSCRIBE c")));
    assert_eq!(server.client().call("PUBLISH c hello").number() as usize, subscribers.len());
    subscribers.iter_mut().for_each(|subscriber| {
        assert_eq!(subscriber.receive().unwrap(), "['message' 'c' 'hello']")
    });
}

#[test]
fn a_unix_socket_replaces_only_a_dead_one() {
    let dir = tempfile::tempdir().unwrap();
    let [socket, file] =
        ["socket", "file"].map(|name| dir.path().join(name).to_str().unwrap().to_owned());
    std::fs::write(&file, "precious").unwrap();
    let live = UnixListener::bind(&socket).unwrap();
    for path in [&socket, &file] {
        assert!(refusal(&["--port", "0", "--unixsocket", path]).contains("in use"));
    }
    assert_eq!(std::fs::read(&file).unwrap(), b"precious");
    drop(live);
    let _server = Server::aeddy(&["--unixsocket", &socket]);
    assert_eq!(Client::over(UnixStream::connect(&socket).unwrap()).call("PING"), "+PONG");
}

#[test]
fn a_malformed_request_closes_that_connection_only() {
    let server = Server::aeddy(&[]);
    let mut bystander = server.client();
    for (bytes, error) in [
        ("*x\r\n", "invalid multibulk length"),
        ("*1\r\nfoo\r\n", "expected '$', got 'f'"),
        ("*1\r\n\r\n", "expected '$', got ' '"),
        ("*1\r\n$-1\r\n", "invalid bulk length"),
        ("*1\r\n$536870913\r\n", "invalid bulk length"),
        ("ECHO \"open\r\n", "unbalanced quotes in request"),
    ] {
        let mut client = server.client();
        client.send_bytes(format!("PING\n{bytes}PING\r\n").as_bytes());
        assert_eq!(client.receive().unwrap(), "+PONG");
        assert_eq!(client.receive().unwrap().text(), format!("ERR Protocol error: {error}"));
        assert!(client.receive().is_err());
    }
    assert_eq!(bystander.call("PING"), "+PONG");
}

#[test]
fn a_browsers_post_runs_nothing() {
    let server = Server::aeddy(&[]);
    let mut browser = server.client();
    browser.send_bytes(b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\nXADD s * f v\r\n");
    assert!(browser.receive().is_err());
    assert_eq!(server.client().call("DBSIZE"), ":0");
}

#[test]
fn a_client_that_has_finished_sending_still_gets_a_long_reply() {
    let server = Server::aeddy(&[]);
    let (mut client, word) = (server.client(), "x".repeat(20 << 20));
    client.send(&["ECHO", &word]);
    client.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert!(client.receive().unwrap().text() == word);
    assert!(client.receive().is_err());
}

#[test]
fn a_write_event_exists_only_while_output_waits() {
    let server = Server::aeddy(&[]);
    let (mut subscriber, mut publisher) = (server.client(), server.client());
    subscriber.call("SUBSCRIBE c");
    let has_write_event =
        |admin: &mut Client| admin.call("CLIENT LIST TYPE pubsub").text().contains(" events=rw ");
    let mut sent = 0;
    while !has_write_event(&mut publisher) {
        publisher.send(&["PUBLISH", "c", &format!("{sent:0>50000}")]);
        publisher.receive().unwrap();
        sent += 1;
    }
    (0..sent)
        .for_each(|number| assert_eq!(subscriber.receive().unwrap().items()[2].number(), number));
    assert!(!has_write_event(&mut publisher));
}

#[test]
fn a_subscriber_that_falls_behind_is_dropped_and_the_log_says_so() {
    let server = Server::aeddy(&["--client-output-buffer-limit", "pubsub", "1mb", "0", "0"]);
    let (mut subscriber, mut publisher) = (server.client(), server.client());
    subscriber.call("CLIENT SETNAME sloth");
    subscriber.call("SUBSCRIBE c");
    let request = format!("PUBLISH c {}", "x".repeat(50_000));
    wait_until("the subscriber is dropped", || publisher.call(&request) == ":0");
    assert!(
        server.log().contains("name=sloth")
            && server.log().contains("hard client-output-buffer-limit")
    );
}

#[test]
fn a_flood_starves_neither_other_clients_nor_timers() {
    let (server, is_over) = (Server::aeddy(&[]), AtomicBool::new(false));
    let (mut flooder, mut other) = (server.client(), server.client());
    flooder.send(&["CLIENT", "REPLY", "OFF"]);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // Running all of these would take minutes, far longer than the other client waits.
            let requests = "COMMAND DOCS\r\n".repeat(5000);
            (0..1000).all(|_| {
                flooder.0.get_ref().write_all(requests.as_bytes()).is_ok()
                    && !is_over.load(Ordering::Relaxed)
            })
        });
        wait_until("the flood has begun", || {
            other.call("INFO commandstats").text().contains("command|docs")
        });
        assert_eq!(other.call("XREAD BLOCK 5 STREAMS s $"), "*-1");

        is_over.store(true, Ordering::Relaxed);
        assert_eq!(other.call("CLIENT KILL ID 1"), ":1");
    });
}

#[test]
fn running_out_of_descriptors_only_delays_new_clients() {
    let server = Server::aeddy(&[]);
    let limit = libc::rlimit { rlim_cur: 24, rlim_max: 24 };
    // SAFETY: it reads a whole `rlimit`, and the process is this test's own child.
    unsafe {
        libc::prlimit(
            server.process.id() as i32,
            libc::RLIMIT_NOFILE,
            &raw const limit,
            std::ptr::null_mut(),
        )
    };
    let mut crowd: Vec<_> = (0..30).map(|_| server.client()).collect();
    wait_until("accepting fails", || server.log().contains("Too many open files"));
    assert_eq!(crowd[0].call("PING"), "+PONG");
    let mut last = crowd.pop().unwrap();
    crowd.clear();
    assert_eq!(last.call("PING"), "+PONG");
}

#[test]
fn long_words_come_back_whole_however_they_are_cut_and_whatever_becomes_of_their_key() {
    let server = Server::aeddy_in(&scratch_dir(), &[]);
    let (mut client, mut random) = (server.client(), fastrand::Rng::with_seed(11));
    for policy in ["always", "no"] {
        client.call(&format!("CONFIG SET appendfsync {policy}"));
        let text = |_| {
            let most = 1 << random.usize(14..22);
            (0..random.usize(1..most)).map(|_| random.alphanumeric()).collect::<String>()
        };
        let (values, mut requests): (Vec<_>, _) = ((0..24).map(text).collect(), Vec::new());
        for value in &values {
            encode(&mut requests, &["SET", "k", value]);
            requests.extend(b"GET k\r\nSETRANGE k 0 !\r\nCLIENT REPLY SKIP\r\nGET k\r\nMULTI\r\nGET k\r\nEXEC\r\n");
        }
        let mut rest = &requests[..];
        while !rest.is_empty() {
            client.send_bytes(rest.split_off(..random.usize(1..200_000).min(rest.len())).unwrap());
        }
        for value in &values {
            let [_, stored, _, _, _, edited] = [(); 6].map(|()| client.receive().unwrap());
            assert!(
                stored.text() == *value && edited.items()[0].text() == format!("!{}", &value[1..])
            );
        }
    }
}
