//! A restart brings back exactly what was there.

use crate::differential::seeds;
use crate::disk::SimulatedDisk;
use crate::journal::{INCIDENTAL, all_data, blank, run_random_requests};
use crate::simulation::{START_MS, Simulation};
use crate::support::client::Client;
use crate::support::server::{Server, scratch_dir};
use crate::support::value::Value;
use fastrand::Rng;
use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

/// With helpers that are never behind.
pub fn start(disk: &SimulatedDisk, directives: &str) -> Simulation {
    Simulation::on_disk(disk, directives, START_MS, |_| true).unwrap()
}

pub fn finish_background_work(broker: &mut Simulation) {
    let is_busy = |broker: &mut Simulation| {
        let info = broker.ask("INFO persistence");
        ["aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"]
            .iter()
            .any(|field| info.info(field) == "1")
    };
    assert!((0..1000).any(|_| !is_busy(broker)));
}

/// Some seeds replay the whole log, and others compact it again and again while requests go on.
/// The restart has other settings, and a clock that has gone back.
#[test]
fn after_random_requests_every_key_is_as_it_was() {
    for seed in seeds(0..90) {
        let (disk, random) = (SimulatedDisk::new(), RefCell::new(Rng::with_seed(seed)));
        let settings = "stream-node-max-entries 4\nstream-policy s max-len 12\nstream-idmp-maxsize 3\n\
 group-policy * g redeliver-after 200ms max-deliveries 3 consumer-ttl 1s";
        let is_time =
            move |helper: &str| helper == "aeddy-sync" || random.borrow_mut().u8(..20) == 0;
        let mut broker = Simulation::on_disk(&disk, settings, START_MS, is_time).unwrap();
        run_random_requests(&mut broker, seed, 300, &[]);
        if seed % 3 == 2 {
            // Enough keys that the walk takes several slices, and reaches the busy ones last.
            broker.send_bytes(
                "filler",
                (0..8000).map(|key| format!("XADD {key} 1 f v\r\n")).collect::<String>().as_bytes(),
            );
        }
        run_random_requests(
            &mut broker,
            seed + 1000,
            200,
            if seed % 3 == 0 { &[] } else { &[(8, "BGREWRITEAOF")] },
        );

        let before = all_data(|line| broker.ask(line), INCIDENTAL);
        let disk = disk.after_power_cut(&mut Rng::with_seed(seed));
        let mut restarted = Simulation::on_disk(
            &disk,
            "stream-idmp-duration 7\ngroup-policy * * max-deliveries 1",
            START_MS - 5000,
            |_| true,
        )
        .unwrap();
        assert_eq!(all_data(|line| restarted.ask(line), INCIDENTAL), before, "seed {seed}");
    }
}

#[test]
fn a_background_save_holds_the_data_of_the_moment_it_began() {
    for seed in seeds(0..20) {
        let (disk, is_running) = (SimulatedDisk::new(), Rc::new(Cell::new(false)));
        let gate = is_running.clone();
        let mut broker =
            Simulation::on_disk(&disk, "appendonly no", START_MS, move |_| gate.get()).unwrap();
        run_random_requests(&mut broker, seed, 200, &[]);
        broker.send_bytes(
            "filler",
            (0..8000).map(|key| format!("XADD {key} 1 f v\r\n")).collect::<String>().as_bytes(),
        );
        let before = all_data(|line| broker.ask(line), INCIDENTAL);

        assert_eq!(broker.ask("BGSAVE"), "+Background saving started");
        run_random_requests(&mut broker, seed + 1000, 200, &[(1, "FLUSHALL")]);
        assert_eq!(broker.ask("SAVE"), "-ERR Background save already in progress");
        is_running.set(true);
        finish_background_work(&mut broker);
        let mut restarted = start(&disk.after_kill(), "appendonly no");
        assert_eq!(all_data(|line| restarted.ask(line), INCIDENTAL), before, "seed {seed}");
    }
}

#[test]
fn ids_keep_rising_when_the_clock_has_gone_back() {
    let disk = SimulatedDisk::new();
    start(&disk, "").given("XADD s * f v\nXTRIM s MAXLEN 0");
    let mut restarted =
        Simulation::on_disk(&disk.after_kill(), "", START_MS - 60_000, |_| true).unwrap();
    assert_eq!(restarted.ask("XADD s * f v").text(), format!("{START_MS}-1"));
}

#[test]
fn expiry_is_judged_as_it_was_and_not_by_the_time_of_the_replay() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, "");
    broker.given("XADD renewed 1 f v\nPEXPIRE renewed 50\nXADD lapsing 1 f v\nPEXPIRE lapsing 5000\nBGREWRITEAOF");
    finish_background_work(&mut broker);
    broker.given("PERSIST renewed\nXADD lapsing 2 f v\nXADD reborn 5 f v\nPEXPIRE reborn 10");
    broker.sleep_ms(20);
    broker.given("XADD reborn 1 f v");
    let mut restarted =
        Simulation::on_disk(&disk.after_kill(), "", START_MS + 60_000, |_| true).unwrap();
    assert_eq!(
        ["renewed", "lapsing", "reborn"].map(|key| restarted.ask(&format!("XLEN {key}")).number()),
        [1, 0, 1]
    );
}

#[test]
fn an_idmp_key_that_lapsed_and_was_used_again_names_its_newer_entry() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, "stream-idmp-duration 1");
    broker.given("XADD s IDMP p k * n 1");
    broker.sleep_ms(1500);
    let second = broker.ask("XADD s IDMP p k * n 2");
    assert_eq!(start(&disk.after_kill(), "").ask("XADD s IDMP p k * n 3"), second);
}

#[test]
fn the_log_is_compacted_when_it_has_grown_enough() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, "auto-aof-rewrite-min-size 20kb");
    (0..2000).for_each(|_| broker.given("XADD s MAXLEN 10 * field value"));
    finish_background_work(&mut broker);
    let [rewrites, size] = ["aof_rewrites", "aof_current_size"]
        .map(|field| broker.info(field).parse::<u32>().unwrap());
    assert!((10..40).contains(&rewrites) && size < 25_000, "{rewrites} rewrites, {size} bytes");
    assert_eq!(disk.files().len(), 3);
}

/// A fixture is never made again. A build that cannot open one has broken users' data.
fn check_fixture(name: &str, read: impl Fn(&mut Client) -> Vec<Value>) {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name);
    let copy = |names: &[&str]| {
        let dir = scratch_dir();
        std::fs::create_dir(dir.path().join("aeddy-log")).unwrap();
        for name in names {
            std::fs::copy(fixture.join(name), dir.path().join(name)).unwrap();
        }
        dir
    };
    let log = ["aeddy-log/manifest", "aeddy-log/000002.rdb", "aeddy-log/000002.log"];
    let expected = std::fs::read_to_string(fixture.join("expected.txt")).unwrap();
    for names in [&log[..], &["dump.rdb"], &[&log[..], &["dump.rdb"]].concat()] {
        let server = Server::aeddy_in(&copy(names), &[]);
        let mut data = read(&mut server.client());
        data.iter_mut().for_each(|value| blank(value, INCIDENTAL));
        let text: String = data.iter().map(|value| format!("{value}\n")).collect();
        assert_eq!(text, expected, "from {names:?}");
    }
}

#[test]
fn streams_in_format_version_1_open() {
    check_fixture("format-1", |client| {
        let mut data = Vec::new();
        for db in [1, 0] {
            client.call(&format!("SELECT {db}"));
            data.push(client.call("DBSIZE"));
            for key in ["s", "t", "u"] {
                data.push(client.call(&format!("PEXPIRETIME {key}")));
                data.push(client.call(&format!("XINFO STREAM {key} FULL COUNT 0")));
            }
        }
        data
    });
}

#[test]
fn the_other_types_in_format_version_1_open() {
    check_fixture("format-1-types", |client| all_data(|line| client.call(line), &[]));
}

#[test]
fn an_idmp_key_that_had_lapsed_stays_forgotten() {
    let disk = SimulatedDisk::new();
    let first = start(&disk, "stream-idmp-duration 1").ask("XADD s IDMP p k * n 1");
    let mut restarted = Simulation::on_disk(&disk, "", START_MS + 1000, |_| true).unwrap();
    assert_ne!(restarted.ask("XADD s IDMP p k * n 2"), first);
}
