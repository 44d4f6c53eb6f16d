//! The real program on a real disk, killed at random moments.

use crate::differential::seeds;
use crate::program::refusal;
use crate::support::server::{Server, scratch_dir};
use crate::workload::{REPLIES_PER_TRANSACTION, SET_UP, Workload};
use fastrand::Rng;
use std::collections::VecDeque;

#[test]
fn nothing_confirmed_is_missing_or_undone_after_hundreds_of_kills() {
    let (mut kills, mut during_compaction) = (0, 0);
    for seed in seeds(0..12) {
        let (dir, mut random, mut workload) =
            (scratch_dir(), Rng::with_seed(seed), Workload::default());
        for round in 0..=25 {
            let policy = *random.choice(&["always", "always", "everysec", "no"]).unwrap();
            let arguments = [
                "--appendfsync",
                policy,
                "--auto-aof-rewrite-min-size",
                "8kb",
                "--auto-aof-rewrite-percentage",
                "5",
            ];
            let mut server = Server::aeddy_in(&dir, &arguments);
            let mut client = server.client();
            client.call(SET_UP);
            workload.verify(|line| client.call(line), &format!("seed {seed}, round {round}"));

            // The kill comes with up to 20 transactions in flight.
            let mut awaited = VecDeque::new();
            for _ in 0..random.usize(1..150) {
                client.send_bytes(&workload.next_transaction());
                awaited.extend([workload.last_sent(); REPLIES_PER_TRANSACTION]);
                while awaited.len() > random.usize(..=20) * REPLIES_PER_TRANSACTION {
                    workload.hear(awaited.pop_front().unwrap(), &client.receive().unwrap());
                }
            }
            server.signal(libc::SIGKILL);
            while let Ok(reply) = client.receive() {
                workload.hear(awaited.pop_front().unwrap(), &reply);
            }
            kills += 1;
            during_compaction +=
                usize::from(dir.path().join("aeddy-log").read_dir().unwrap().count() > 3);
        }
    }
    println!("{kills} kills, {during_compaction} of them during compaction");
    assert!(during_compaction >= 10);
}

#[test]
fn the_defaults_are_durable_and_the_log_says_where() {
    let dir = scratch_dir();
    let mut server = Server::aeddy_in(&dir, &[]);
    assert_eq!(
        server.client().call("CONFIG GET appendonly appendfsync save"),
        "['appendonly' 'yes' 'appendfsync' 'always' 'save' '']"
    );
    assert!(server.log().contains(&format!(
        "Keeping a log in {}/aeddy-log (appendonly yes, appendfsync always)",
        dir.path().display()
    )));
    let id = server.client().call("XADD s * f v");
    server.signal(libc::SIGKILL);
    let server = Server::aeddy_in(&dir, &[]);
    assert_eq!(server.client().call("XRANGE s - +").items()[0].items()[0], id);
    assert!(server.log().contains("Cutting a zero-filled tail"), "{}", server.log());
}

#[test]
fn a_second_server_on_the_folder_is_refused() {
    let dir = scratch_dir();
    let _first = Server::aeddy_in(&dir, &[]);
    let (path, short) = (dir.path().to_str().unwrap(), tempfile::tempdir().unwrap());
    let socket = short.path().join("socket");
    let socket = ["--port", "0", "--unixsocket", socket.to_str().unwrap()];
    for mode in [&[][..], &["--appendonly", "no"], &["--appendonly", "no", "--save", ""]] {
        assert!(
            refusal(&[&socket, &["--dir", path][..], mode].concat())
                .contains("is in use by another aeddy")
        );
    }
    assert!(refusal(&["check", path]).contains("is in use by another aeddy"));
}

#[test]
fn an_in_memory_server_does_not_save_over_data_that_appeared_later() {
    let in_memory = Server::aeddy(&[]);
    let mut durable = Server::aeddy_in(&in_memory.dir, &[]);
    assert!(in_memory.client().call("SAVE").text().contains("is in use"));
    assert!(durable.signal(libc::SIGTERM).success());
    for request in ["SAVE", "CONFIG SET appendonly yes"] {
        assert!(in_memory.client().call(request).text().contains("another aeddy has put data in"));
    }
}
