//! Damaged files: what is cut off, what stops the start, and what `aeddy check` makes of it.

use crate::disk::SimulatedDisk;
use crate::program::{refusal, run};
use crate::restart::{finish_background_work, start};
use crate::simulation::{START_MS, Simulation};
use crate::support::server::{Server, scratch_dir};
use aeddy::testing::Disk;
use std::fs;
use std::rc::Rc;
use tempfile::TempDir;

const SEGMENT: &str = "/aeddy-log/000002.log";
/// The mark that ends a log.
const MARK_BYTES: usize = 36;

/// Two entries in the snapshot and three in the segment, each confirmed, and then a clean stop.
fn stored() -> SimulatedDisk {
    let disk = SimulatedDisk::new();
    let mut broker = start(&disk, "");
    broker.given("XADD s 1 f v\nXADD s 2 f v\nXGROUP CREATE s g 0\nXREADGROUP GROUP g w STREAMS s >\nBGREWRITEAOF");
    finish_background_work(&mut broker);
    broker.given("XADD s 3 f v\nXADD s 4 f v\nXADD s 5 f v");
    broker.engine.close().unwrap();
    disk
}

fn refusal_to_start(disk: &SimulatedDisk) -> String {
    let steps = disk.machine().steps;
    let error =
        Simulation::on_disk(disk, "", START_MS, |_| true).err().expect("it started").to_string();
    assert!(disk.machine().steps == steps && error.contains("Nothing was changed"), "{error}");
    error
}

#[test]
fn a_changed_byte_anywhere_stops_the_start_and_names_the_file() {
    let original = stored();
    for (path, bytes) in original.files() {
        for offset in 0..bytes.len() - if path == SEGMENT { MARK_BYTES } else { 0 } {
            let (disk, mut changed) = (original.after_kill(), bytes.clone());
            changed[offset] ^= 1 << (offset % 8);
            disk.put(&path, &changed);
            let error = refusal_to_start(&disk);
            assert!(
                error.starts_with(&path)
                    && (error.contains("offset") || error.contains("databases")),
                "{offset}: {error}"
            );
        }
    }
}

#[test]
fn the_last_confirmed_entry_is_protected_after_a_kill_too() {
    let disk = SimulatedDisk::new();
    start(&disk, "").given("XADD s 1 f precious");
    let mut bytes = disk.files()["/aeddy-log/000001.log"].clone();
    let offset = bytes.windows(8).position(|window| window == b"precious").unwrap();
    bytes[offset] = b'P';
    disk.put("/aeddy-log/000001.log", &bytes);
    assert!(refusal_to_start(&disk).starts_with("/aeddy-log/000001.log is damaged at offset 24: "));
}

#[test]
fn a_torn_or_zero_filled_tail_is_cut_off() {
    let original = stored();
    let bytes = &original.files()[SEGMENT];
    let mut last_len = 2;
    for kept in 24..=bytes.len() {
        for filler in [&[][..], &[0; 5000], b"junk"] {
            let disk = original.after_kill();
            disk.put(SEGMENT, &[&bytes[..kept], filler].concat());
            let len = start(&disk, "").ask("XLEN s").number();
            assert!(len == last_len || len == last_len + 1);
            last_len = len;
            start(&disk, "").given("XADD s 9 f v");
            assert_eq!(start(&disk, "").ask("XLEN s").number(), len + 1);
        }
    }
    assert_eq!(last_len, 5);
}

#[test]
fn a_message_that_looks_like_a_frame_is_not_taken_for_one() {
    let (frames, disk) = (stored().files()[SEGMENT].clone(), SimulatedDisk::new());
    let mut broker = Simulation::on_disk(&disk, "", START_MS, |_| false).unwrap();
    broker.send_words("forger", &[&b"XADD"[..], b"s", b"1", b"f", &frames]);
    let mut bytes = disk.files()["/aeddy-log/000001.log"].clone();
    bytes[24..64].fill(0);
    disk.put("/aeddy-log/000001.log", &bytes);
    assert_eq!(start(&disk, "").ask("DBSIZE"), ":0");
}

#[test]
fn a_missing_file_or_a_newer_format_stops_the_start() {
    let original = stored();
    for path in original.files().keys() {
        let disk = original.after_kill();
        disk.remove(path.as_ref()).unwrap();
        assert!(refusal_to_start(&disk).starts_with(&format!("{path} is missing")));
    }
    original.put("/aeddy-log/manifest", b"aeddy-log 2\nwho knows what follows");
    assert!(refusal_to_start(&original).starts_with("/aeddy-log/manifest has format version 2"));
}

/// A real folder with the entries `first`, `second` and `third`.
fn real_folder(arguments: &[&str]) -> Rc<TempDir> {
    let mut server = Server::aeddy_in(&scratch_dir(), arguments);
    ["a * f first", "b * f second", "c * f third"]
        .iter()
        .for_each(|entry| drop(server.client().call(&format!("XADD {entry}"))));
    assert!(server.signal(libc::SIGTERM).success());
    server.dir.clone()
}

fn check(dir: &TempDir, options: &[&str]) -> String {
    let output = run(&[&["check", dir.path().to_str().unwrap()], options].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn check_verifies_and_repair_salvages_while_keeping_the_originals() {
    for (arguments, file, kept, damage, survivors) in [
        (&[][..], "aeddy-log/000001.log", "aeddy-log.damaged-1/000001.log", "second", "['a' 'c']"),
        (&[], "aeddy-log/000001.rdb", "aeddy-log.damaged-1/000001.rdb", "REDIS0", "['a' 'b' 'c']"),
        (&[], "aeddy-log/manifest", "aeddy-log.damaged-1/manifest", "positi", "['a' 'b' 'c']"),
        (
            &["--appendonly", "no"],
            "dump.rdb",
            "dump.rdb.damaged-1",
            "\u{1b}\u{1}c\u{1}\u{10}\0",
            "['a' 'b']",
        ),
    ] {
        let dir = real_folder(arguments);
        assert!(check(&dir, &[]).ends_with(": 3 keys\nOK\n"));
        assert!(check(&dir, &["--repair"]).ends_with("OK\n") && !dir.path().join(kept).exists());

        let mut bytes = fs::read(dir.path().join(file)).unwrap();
        let offset = bytes.windows(6).position(|window| window == damage.as_bytes()).unwrap();
        bytes[offset] = b'?';
        fs::write(dir.path().join(file), &bytes).unwrap();
        let error = refusal(&["check", dir.path().to_str().unwrap()]);
        assert!(
            error.contains(&format!("{file} is damaged at offset")) && error.contains("--repair"),
            "{error}"
        );
        assert_eq!(fs::read(dir.path().join(file)).unwrap(), bytes);

        assert!(check(&dir, &["--repair"]).contains("Repaired"));
        assert_eq!(fs::read(dir.path().join(kept)).unwrap(), bytes);
        assert!(check(&dir, &[]).ends_with("OK\n"));
        assert_eq!(Server::aeddy_in(&dir, &[]).client().call("KEYS *"), survivors, "{file}");
    }
}

#[test]
fn check_refuses_a_folder_with_no_data() {
    assert!(
        refusal(&["check", scratch_dir().path().to_str().unwrap()])
            .ends_with("holds no data of aeddy's")
    );
}

#[test]
fn a_changed_byte_is_damage_even_where_nothing_was_synced() {
    let disk = SimulatedDisk::new();
    start(&disk, "appendfsync no").given("XADD s 1 f precious\nXADD s 2 f v");
    let mut bytes = disk.files()["/aeddy-log/000001.log"].clone();
    bytes[100] ^= 1;
    disk.put("/aeddy-log/000001.log", &bytes);
    assert!(
        refusal_to_start(&disk).ends_with("run `aeddy check / --repair` to salvage what is left")
    );
}

#[test]
fn a_wiped_snapshot_is_not_taken_for_a_strangers() {
    for wiped in [&b""[..], b"REDIS00", &[0; 600]] {
        let disk = SimulatedDisk::new();
        disk.put("/dump.rdb", wiped);
        assert!(refusal_to_start(&disk).starts_with("/dump.rdb is damaged"));
    }
}

#[test]
fn check_takes_a_snapshot_of_another_name() {
    let dir = real_folder(&["--appendonly", "no", "--dbfilename", "mine.rdb"]);
    let output = run(&["check", dir.path().join("mine.rdb").to_str().unwrap()]);
    assert!(output.stdout.ends_with(b"mine.rdb: 3 keys\nOK\n"));
}
