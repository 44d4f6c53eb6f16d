//! The three modes, and going from one to another: at a restart, and with CONFIG SET.

use crate::disk::SimulatedDisk;
use crate::restart::{finish_background_work, start};
use crate::simulation::{START_MS, Simulation};

const LOG: &str = "";
const SNAPSHOTS: &str = "appendonly no";
const MEMORY: &str = "appendonly no\nsave ''";

fn stop(mut broker: Simulation) {
    broker.engine.request_shutdown();
    assert!(broker.engine.shutdown_requested());
    broker.engine.close().unwrap();
}

#[test]
fn in_memory_it_writes_no_file() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, MEMORY);
    broker.given("XADD s * f v");
    broker.sleep_ms(4_000_000);
    stop(broker);
    assert_eq!(disk.machine().steps, 0);
}

#[test]
fn save_rules_default_to_redis_only_without_the_log() {
    let rules = |directives| {
        start(&SimulatedDisk::new(), directives).ask("CONFIG GET save").items()[1].text()
    };
    assert_eq!(
        [LOG, SNAPSHOTS, "save 9 1\nsave 5 2"].map(rules),
        ["", "3600 1 300 100 60 10000", "9 1 5 2"]
    );
}

#[test]
fn a_save_rule_needs_both_its_time_and_its_changes() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, "appendonly no\nsave 10 2");
    for (requests, sleep_ms, saves) in [
        ("XADD s * f v", 20_000, "0"),
        ("XADD s * f v", 500, "1"),
        ("XADD s * f v\nXADD s * f v", 9000, "1"),
        ("", 1500, "2"),
    ] {
        broker.given(requests);
        broker.sleep_ms(sleep_ms);
        assert_eq!(broker.info("rdb_saves"), saves);
    }
    assert_eq!(broker.ask("LASTSAVE").number() as u64, START_MS / 1000 + 30);
    assert_eq!(broker.info("rdb_changes_since_last_save"), "0");
    assert_eq!(start(&disk.after_kill(), SNAPSHOTS).ask("XLEN s"), ":4");
}

#[test]
fn every_order_of_modes_starts_from_the_newest_data() {
    let modes = [LOG, SNAPSHOTS, MEMORY, "save 60 1"];
    for order in 0..modes.len().pow(4) {
        let (disk, mut stored) = (SimulatedDisk::new(), 0);
        for run in 0..4 {
            let mode = modes[order / modes.len().pow(run) % modes.len()];
            // The clock goes back, so it cannot be what decides.
            let mut broker =
                Simulation::on_disk(&disk, mode, START_MS - 1000 * u64::from(run), |_| true)
                    .unwrap();
            assert_eq!(broker.ask("XLEN s").number(), stored, "order {order}, run {run}");
            broker.given("XADD s * f v");
            stored += i64::from(mode != MEMORY);
            stop(broker);
        }
    }
}

#[test]
fn a_snapshot_taken_beside_the_log_does_not_win_over_it() {
    let disk = SimulatedDisk::new();
    start(&disk, LOG).given("XADD s 1 f v\nSAVE\nXADD s 2 f v");
    for mode in [LOG, SNAPSHOTS, MEMORY] {
        assert_eq!(start(&disk.after_kill(), mode).ask("XLEN s"), ":2");
    }
}

#[test]
fn a_newer_snapshot_from_elsewhere_beside_a_log_stops_the_start() {
    let (disk, elsewhere) = (SimulatedDisk::new(), SimulatedDisk::new());
    start(&disk, LOG).given("XADD s 1 f v");
    Simulation::on_disk(&elsewhere, SNAPSHOTS, START_MS + 1, |_| true).unwrap().given("SAVE");
    disk.put("/dump.rdb", &elsewhere.files()["/dump.rdb"]);
    let error = Simulation::on_disk(&disk, LOG, START_MS + 2, |_| true).err().unwrap().to_string();
    assert!(
        error.starts_with("/dump.rdb was saved after the log in /aeddy-log was started"),
        "{error}"
    );
}

#[test]
fn config_set_turns_the_log_on_with_all_the_data_and_off_again() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, MEMORY);
    broker.given("XADD s 1 f v\nCONFIG SET appendonly yes\nXADD s 2 f v\nBGREWRITEAOF");
    assert_eq!(
        start(&disk.after_power_cut(&mut fastrand::Rng::with_seed(0)), LOG).ask("XLEN s"),
        ":2"
    );
    broker.given("CONFIG SET appendonly no\nXADD s 3 f v\nBGSAVE");
    finish_background_work(&mut broker);
    assert_eq!(broker.info("aof_enabled"), "0");
    assert_eq!(disk.files().keys().collect::<Vec<_>>(), ["/aeddy-log/no-log", "/dump.rdb"]);
    assert_eq!(start(&disk.after_kill(), LOG).ask("XLEN s"), ":3");

    broker.given("MULTI\nCONFIG SET appendonly yes");
    assert!(
        broker.ask("EXEC").items()[0].text().ends_with("can't be changed inside a transaction")
    );
    disk.machine().is_full = true;
    assert!(broker.ask("CONFIG SET appendonly yes hz 50").is_error());
    assert_eq!(broker.ask("CONFIG GET appendonly hz"), "['appendonly' 'no' 'hz' '10']");
}

#[test]
fn a_dump_that_we_did_not_write_is_set_aside_and_never_overwritten() {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, SNAPSHOTS);
    for theirs in ["REDIS0011 first", "second"] {
        disk.put("/dump.rdb", theirs.as_bytes());
        broker.given("SAVE\nSAVE");
    }
    let files = disk.files();
    assert_eq!(
        files.keys().collect::<Vec<_>>(),
        ["/dump.rdb", "/dump.rdb.foreign-1", "/dump.rdb.foreign-2"]
    );
    assert_eq!(
        [&files["/dump.rdb.foreign-1"][..], &files["/dump.rdb.foreign-2"]],
        [&b"REDIS0011 first"[..], b"second"]
    );
}

#[test]
fn fewer_databases_than_the_data_uses_stops_the_start() {
    for directives in [LOG, SNAPSHOTS] {
        let disk = SimulatedDisk::new();
        start(&disk, directives).given("SELECT 9\nXADD s 1 f v\nSAVE");
        let error = Simulation::on_disk(&disk, "databases 4", START_MS, |_| true)
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains("uses a database that `databases` leaves out"), "{error}");
    }
}

#[test]
fn the_log_never_holds_less_than_a_snapshot_taken_beside_it() {
    for request in ["SAVE", "BGSAVE"] {
        let disk = SimulatedDisk::new();
        let mut broker = start(&disk, "appendfsync no");
        broker.given(&format!("XADD s 1 f v\n{request}"));
        finish_background_work(&mut broker);
        for seed in 0..10 {
            assert_eq!(
                start(&disk.after_power_cut(&mut fastrand::Rng::with_seed(seed)), LOG)
                    .ask("XLEN s"),
                ":1"
            );
        }
    }
}
