//! Ten thousand connections that come, misbehave and go.

use crate::support::client::Client;
use crate::support::server::{Server, scratch_dir, wait_until};
use std::collections::BTreeSet;
use std::net::Shutdown;

const CROWD: usize = 10_000;
const ROUNDS: usize = 4;

#[test]
#[ignore = "needs a hard limit of over 10,000 open files"]
fn a_crowd_loses_nothing_and_leaves_nothing_behind() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a pointer to a whole `rlimit`.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit);
        limit.rlim_cur = limit.rlim_max;
        libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
    }
    let limits = [
        "--maxclients",
        "11000",
        "--tcp-backlog",
        "4096",
        "--client-output-buffer-limit",
        "pubsub 256kb 0 0",
    ];
    let server = Server::aeddy_in(&scratch_dir(), &limits);
    let mut admin = server.client();
    admin.call("XGROUP CREATE jobs g $ MKSTREAM");
    let descriptors =
        || std::fs::read_dir(format!("/proc/{}/fd", server.process.id())).unwrap().count();
    let figure =
        |admin: &mut Client, name: &str| admin.call("INFO").info(name).parse::<usize>().unwrap();
    // How much of the program's own file is resident is up to the kernel.
    let resident = || server.memory_bytes("Anonymous");
    let (descriptors_before, used_before, resident_before) =
        (descriptors(), figure(&mut admin, "used_memory"), resident());
    let mut resident_at_most = 0;

    for round in 0..ROUNDS {
        let mut crowd: Vec<_> = (0..CROWD).map(|_| server.client()).collect();
        let (stalled, rest) = crowd.split_at_mut(20);
        let (listeners, rest) = rest.split_at_mut(3980);
        let (readers, writers) = rest.split_at_mut(3000);
        stalled.iter_mut().for_each(|client| _ = client.call("SUBSCRIBE flood"));
        listeners.iter_mut().for_each(|client| _ = client.call("SUBSCRIBE news"));
        for (n, reader) in readers.iter_mut().enumerate() {
            reader.send_bytes(
                format!("XREADGROUP GROUP g c{n} COUNT 1 BLOCK 0 STREAMS jobs >\r\n").as_bytes(),
            );
        }
        wait_until("all readers wait", || figure(&mut admin, "blocked_clients") == readers.len());
        let (leavers, stayers) = readers.split_at_mut(1000);
        leavers.iter().for_each(|reader| reader.0.get_ref().shutdown(Shutdown::Both).unwrap());
        for (n, writer) in writers.iter_mut().enumerate() {
            writer.send_bytes(format!("XADD jobs * n {n}\r\n*3\r\n$4\r\nhalf").as_bytes());
            writer.0.get_ref().shutdown(Shutdown::Write).unwrap();
        }
        let flood = format!("PUBLISH flood {}", "x".repeat(100_000));
        wait_until("the stalled are dropped", || admin.call(&flood) == ":0");
        assert_eq!(admin.call(&format!("PUBLISH news {round}")), ":3980");

        let added: BTreeSet<_> =
            writers.iter_mut().map(|writer| writer.receive().unwrap().text()).collect();
        listeners.iter_mut().for_each(|client| {
            assert_eq!(client.receive().unwrap().items()[2].text(), round.to_string())
        });
        let given = stayers.iter_mut().map(|reader| reader.receive().unwrap().to_string());
        assert_eq!(given.collect::<BTreeSet<_>>().len(), 2000);
        admin.call("XREADGROUP GROUP g last STREAMS jobs >");
        let pending = admin.call("XPENDING jobs g - + 100000");
        assert_eq!(
            pending.items().iter().map(|entry| entry.items()[0].text()).collect::<BTreeSet<_>>(),
            added
        );
        admin.call("DEL jobs");
        admin.call("XGROUP CREATE jobs g $ MKSTREAM");
        resident_at_most = resident_at_most.max(resident());
        drop(crowd);
        wait_until("all have gone", || figure(&mut admin, "connected_clients") == 1);
    }
    assert_eq!(descriptors(), descriptors_before);
    wait_until("the count of memory is back", || {
        figure(&mut admin, "used_memory") < used_before + (100 << 10)
    });
    wait_until("most of the memory is back", || {
        resident() < resident_before.midpoint(resident_at_most)
    });
}
