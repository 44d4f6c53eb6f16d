//! The order in which the reactor does things, seen by a handler that writes each callback down.

use aeddy::ae::{FileId, Handler, Next, Progress, Reactor, TimerId};
use mio::net::{TcpStream, UnixStream};
use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::time::{Duration, Instant};

/// Long enough that a test which wrongly sleeps for it fails by being ended.
const NEVER: Duration = Duration::from_secs(3600);

#[derive(Default)]
struct Recorder {
    calls: Vec<String>,
    files: Vec<(UnixStream, FileId)>,
    /// What each timer answers, in turn. After these it answers `NoMore`.
    answers: Vec<Next>,
    /// Runs in the first callback for a file or a timer.
    meddle: Option<Box<Meddle>>,
}

type Meddle = dyn FnOnce(&mut Recorder, &mut Reactor<Recorder>);

impl Recorder {
    /// Adds a file, and returns its other end.
    fn open(&mut self, reactor: &mut Reactor<Self>) -> UnixStream {
        let (mut ours, theirs) = UnixStream::pair().unwrap();
        let id = reactor.add_file(&mut ours, self.files.len()).unwrap();
        self.files.push((ours, id));
        theirs
    }

    fn note(&mut self, reactor: &mut Reactor<Self>, call: String) {
        self.calls.push(call);
        if let Some(meddle) = self.meddle.take() {
            meddle(self, reactor);
        }
    }

    /// One turn that does not sleep, and what was called in it after `before_sleep`.
    fn turn(&mut self, reactor: &mut Reactor<Self>) -> Vec<String> {
        reactor.skip_sleep();
        self.sleeping_turn(reactor)
    }

    fn sleeping_turn(&mut self, reactor: &mut Reactor<Self>) -> Vec<String> {
        reactor.turn(self).unwrap();
        assert_eq!(self.calls.remove(0), "before sleep");
        std::mem::take(&mut self.calls)
    }
}

impl Handler for Recorder {
    type File = usize;
    type Timer = &'static str;

    fn readable(&mut self, reactor: &mut Reactor<Self>, file: usize) -> Progress {
        let mut buffer = [0; 4];
        let (progress, text) = match self.files[file].0.read(&mut buffer) {
            Ok(0) => (Progress::WouldBlock, "<end>"),
            Ok(4) => (Progress::More, str::from_utf8(&buffer).unwrap()),
            Ok(count) => (Progress::ShortRead, str::from_utf8(&buffer[..count]).unwrap()),
            Err(_) => return Progress::WouldBlock,
        };
        self.note(reactor, format!("read {file} {text}"));
        progress
    }

    fn writable(&mut self, reactor: &mut Reactor<Self>, file: usize) -> Progress {
        self.note(reactor, format!("write {file}"));
        Progress::More
    }

    fn timer(&mut self, reactor: &mut Reactor<Self>, name: &'static str) -> Next {
        self.note(reactor, format!("timer {name}"));
        if self.answers.is_empty() { Next::NoMore } else { self.answers.remove(0) }
    }

    fn before_sleep(&mut self, _: &mut Reactor<Self>) {
        self.calls.push("before sleep".into());
    }
}

fn start() -> (Recorder, Reactor<Recorder>) {
    (Recorder::default(), Reactor::new().unwrap())
}

const NOTHING: [&str; 0] = [];

#[test]
fn a_turn_reads_then_writes_then_runs_timers() {
    let (mut recorder, mut reactor) = start();
    reactor.add_timer(Duration::ZERO, "first");
    let mut peer = recorder.open(&mut reactor);
    let (socket, id) = &mut recorder.files[0];
    reactor.add_write_event(socket, *id).unwrap();
    peer.write_all(b"hi").unwrap();
    assert_eq!(recorder.turn(&mut reactor), ["read 0 hi", "write 0", "timer first"]);
}

#[test]
fn a_file_is_writable_only_while_it_has_a_write_event() {
    let (mut recorder, mut reactor) = start();
    let _peer = recorder.open(&mut reactor);
    assert_eq!(recorder.turn(&mut reactor), NOTHING);
    let (socket, id) = &mut recorder.files[0];
    reactor.add_write_event(socket, *id).unwrap();
    assert_eq!(recorder.turn(&mut reactor), ["write 0"]);
    assert_eq!(recorder.turn(&mut reactor), ["write 0"]);
    let (socket, id) = &mut recorder.files[0];
    reactor.remove_write_event(socket, *id).unwrap();
    assert_eq!(recorder.turn(&mut reactor), NOTHING);
}

#[test]
fn a_flood_gets_one_read_a_turn_and_starves_nobody() {
    let (mut recorder, mut reactor) = start();
    let (mut flooder, mut quiet) = (recorder.open(&mut reactor), recorder.open(&mut reactor));
    flooder.write_all(b"aaaabbbbcccc").unwrap();
    assert_eq!(recorder.turn(&mut reactor), ["read 0 aaaa"]);
    quiet.write_all(b"me").unwrap();
    reactor.add_timer(Duration::ZERO, "tick");
    reactor.add_timer(NEVER, "far");
    assert_eq!(recorder.sleeping_turn(&mut reactor), ["read 0 bbbb", "read 1 me", "timer tick"]);
    // No new edge has come, yet the loop neither sleeps nor forgets the rest.
    assert_eq!(recorder.sleeping_turn(&mut reactor), ["read 0 cccc"]);
}

#[test]
fn the_end_is_seen_when_it_arrives_with_the_last_bytes() {
    let (mut recorder, mut reactor) = start();
    let mut peer = recorder.open(&mut reactor);
    peer.write_all(b"bye").unwrap();
    peer.shutdown(Shutdown::Write).unwrap();
    assert_eq!(recorder.turn(&mut reactor), ["read 0 bye"]);
    assert_eq!(recorder.turn(&mut reactor), ["read 0 <end>"]);
    assert_eq!(recorder.turn(&mut reactor), NOTHING);
}

#[test]
fn bytes_behind_urgent_data_are_not_stranded() {
    struct Reader(TcpStream, Vec<u8>);
    impl Handler for Reader {
        type File = ();
        type Timer = ();

        fn readable(&mut self, _: &mut Reactor<Self>, (): ()) -> Progress {
            let mut buffer = [0; 64];
            let Ok(count) = self.0.read(&mut buffer) else { return Progress::WouldBlock };
            self.1.extend_from_slice(&buffer[..count]);
            Progress::ShortRead
        }

        fn timer(&mut self, _: &mut Reactor<Self>, (): ()) -> Next {
            panic!("only {:?} arrived", self.1)
        }
    }
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut peer = socket2::Socket::from(
        std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap(),
    );
    peer.set_tcp_nodelay(true).unwrap();
    peer.write_all(b"before ").unwrap();
    peer.send_out_of_band(b"!").unwrap();
    peer.write_all(b"after").unwrap();

    let (socket, _) = listener.accept().unwrap();
    socket.set_nonblocking(true).unwrap();
    let (mut reader, mut reactor) =
        (Reader(TcpStream::from_std(socket), Vec::new()), Reactor::new().unwrap());
    reactor.add_file(&mut reader.0, ()).unwrap();
    reactor.add_timer(Duration::from_secs(30), ());
    while reader.1 != b"before after" {
        reactor.turn(&mut reader).unwrap();
    }
}

#[test]
fn a_removed_file_loses_its_turn_and_its_successor_does_not_inherit_it() {
    let (mut recorder, mut reactor) = start();
    let mut peers = [recorder.open(&mut reactor), recorder.open(&mut reactor)];
    peers.iter_mut().for_each(|peer| peer.write_all(b"x").unwrap());
    recorder.meddle = Some(Box::new(|recorder, reactor| {
        let (socket, id) = &mut recorder.files[1];
        reactor.remove_file(socket, *id).unwrap();
        assert_eq!(reactor.add_write_event(socket, *id).unwrap_err().kind(), ErrorKind::NotFound);
        recorder.open(reactor).write_all(b"new").unwrap();
    }));
    assert_eq!(recorder.turn(&mut reactor), ["read 0 x"]);
    assert_eq!(recorder.turn(&mut reactor), ["read 2 new"]);
}

#[test]
fn a_timer_runs_once_a_turn_until_it_says_no_more() {
    let (mut recorder, mut reactor) = start();
    recorder.answers = vec![Next::After(Duration::ZERO); 2];
    let id = reactor.add_timer(Duration::ZERO, "again");
    for _ in 0..3 {
        assert_eq!(recorder.turn(&mut reactor), ["timer again"]);
    }
    assert_eq!(recorder.turn(&mut reactor), NOTHING);
    assert!(!reactor.remove_timer(id));
}

#[test]
fn the_nearest_timer_ends_the_sleep_and_never_early() {
    let (mut recorder, mut reactor) = start();
    let (delay, started) = (Duration::from_millis(20), Instant::now());
    recorder.answers = vec![Next::After(delay)];
    reactor.add_timer(Duration::MAX, "far");
    reactor.add_timer(delay, "near");
    reactor.add_timer(NEVER, "far");
    for run in 1..=2 {
        assert_eq!(recorder.sleeping_turn(&mut reactor), ["timer near"]);
        assert!(started.elapsed() >= delay * run);
    }
}

#[test]
fn an_overdue_timer_means_no_sleep_rather_than_no_timeout() {
    let (mut recorder, mut reactor) = start();
    reactor.add_timer(Duration::from_millis(1), "late");
    std::thread::sleep(Duration::from_millis(3));
    assert_eq!(recorder.sleeping_turn(&mut reactor), ["timer late"]);
}

#[test]
fn with_no_timer_the_loop_sleeps_until_a_file_is_ready() {
    let (mut recorder, mut reactor) = start();
    let mut peer = recorder.open(&mut reactor);
    let writer = std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(20));
        peer.write_all(b"up").unwrap();
        peer
    });
    assert_eq!(recorder.sleeping_turn(&mut reactor), ["read 0 up"]);
    writer.join().unwrap();
}

#[test]
fn a_timer_can_cancel_one_that_is_due_and_those_it_adds_wait_a_turn() {
    let (mut recorder, mut reactor) = start();
    let both: [TimerId; 2] = [(); 2].map(|()| reactor.add_timer(Duration::ZERO, "twin"));
    recorder.meddle = Some(Box::new(move |_, reactor| {
        assert!(both.iter().all(|&id| reactor.remove_timer(id)));
        reactor.add_timer(Duration::ZERO, "heir");
    }));
    assert_eq!(recorder.turn(&mut reactor), ["timer twin"]);
    assert_eq!(recorder.turn(&mut reactor), ["timer heir"]);
}

#[test]
fn stop_ends_run_after_the_turn() {
    let (mut recorder, mut reactor) = start();
    recorder.open(&mut reactor).write_all(b"x").unwrap();
    reactor.add_timer(Duration::ZERO, "last");
    recorder.meddle = Some(Box::new(|_, reactor| reactor.stop()));
    reactor.run(&mut recorder).unwrap();
    assert_eq!(recorder.calls, ["before sleep", "read 0 x", "timer last"]);
}

#[test]
fn a_handler_is_called_for_a_resumed_file_and_for_a_waker() {
    struct Reluctant(u32);
    impl Handler for Reluctant {
        type File = ();
        type Timer = ();

        fn readable(&mut self, _: &mut Reactor<Self>, (): ()) -> Progress {
            self.0 += 1;
            Progress::WouldBlock
        }
    }
    let (mut handler, mut reactor) = (Reluctant(0), Reactor::new().unwrap());
    let (mut ours, mut theirs) = UnixStream::pair().unwrap();
    let id = reactor.add_file(&mut ours, ()).unwrap();
    theirs.write_all(b"x").unwrap();
    reactor.turn(&mut handler).unwrap();
    reactor.resume_reading(id);
    reactor.resume_reading(id);
    reactor.turn(&mut handler).unwrap();
    assert_eq!(handler.0, 2);

    let waker = reactor.add_waker(()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| waker.wake().unwrap());
        reactor.turn(&mut handler).unwrap();
    });
    assert_eq!(handler.0, 3);
}
