//! Cuts the power, or fails one call, at every step of a run, and looks at what a restart finds.

use crate::differential::seeds;
use crate::disk::{Fault, SimulatedDisk};
use crate::simulation::{START_MS, Simulation};
use crate::workload::{REPLIES_PER_TRANSACTION, SET_UP, Workload};
use fastrand::Rng;
use std::cell::RefCell;
use std::collections::VecDeque;

/// Each helper has a job run on about one turn in three.
fn start(disk: &SimulatedDisk, directives: &str, seed: u64) -> Option<Simulation> {
    let random = RefCell::new(Rng::with_seed(seed));
    Simulation::on_disk(disk, directives, START_MS, move |_| random.borrow_mut().u8(..3) == 0).ok()
}

/// Two writers that do not wait for their replies, and an operator who asks for snapshots.
/// It goes as far as the disk lets it.
fn run(disk: &SimulatedDisk, directives: &str, seed: u64, workload: &mut Workload) {
    let Some(mut broker) = start(disk, directives, seed) else { return };
    broker.send("admin", SET_UP);
    if broker.await_reply("admin").is_none_or(|reply| reply.text().starts_with("MISCONF")) {
        return;
    }
    let mut random = Rng::with_seed(seed);
    let mut writers = [("a", VecDeque::new()), ("b", VecDeque::new())];
    for turn in 0..60 {
        let (name, awaited) = &mut writers[random.usize(..2)];
        if !broker.is_closed(name) && turn < 50 && random.bool() {
            broker.send_bytes(name, &workload.next_transaction());
            awaited.extend([workload.last_sent(); REPLIES_PER_TRANSACTION]);
        }
        if turn % 8 == 3 && !broker.is_closed("admin") {
            broker.send("admin", if turn == 27 { "BGSAVE" } else { "BGREWRITEAOF" });
        }
        broker.sleep_ms(random.u64(..100));
        broker.settle();
        if turn == 59 && seed.is_multiple_of(2) {
            let _ = broker.engine.close();
            broker.settle();
        }
        for (name, awaited) in &mut writers {
            broker
                .receive_all(name)
                .iter()
                .for_each(|reply| workload.hear(awaited.pop_front().unwrap(), reply));
        }
    }
}

fn verify(disk: &SimulatedDisk, workload: &mut Workload, context: &str) {
    let restarted = Simulation::on_disk(disk, "", START_MS, |_| true);
    let mut broker = restarted.unwrap_or_else(|error| panic!("{context}: {error}"));
    workload.verify(|line| broker.ask(line), context);
}

/// Runs once with no fault to count the steps, and then once with `fault` at each of them.
fn at_every_step(
    directives: &str,
    fault: Fault,
    check: impl Fn(SimulatedDisk, &mut Workload, &mut Rng, &str),
) {
    for seed in seeds(0..2) {
        let (disk, mut workload) = (SimulatedDisk::new(), Workload::default());
        run(&disk, directives, seed, &mut workload);
        let was_compacted = !disk.files().contains_key("/aeddy-log/000001.rdb");
        assert!(workload.confirmed.len() > 10 && was_compacted, "seed {seed} tests too little");
        let steps = disk.machine().steps;
        for step in 1..=steps {
            let (disk, mut workload) = (SimulatedDisk::new(), Workload::default());
            disk.machine().fault = Some((step, fault));
            run(&disk, directives, seed, &mut workload);
            check(
                disk,
                &mut workload,
                &mut Rng::with_seed(seed << 16 | step as u64),
                &format!("seed {seed}, {fault:?} at step {step}"),
            );
        }
    }
}

#[test]
fn nothing_confirmed_is_lost_to_a_power_cut() {
    at_every_step("", Fault::PowerCut, |disk, workload, random, context| {
        verify(&disk.after_power_cut(random), workload, context)
    });
}

#[test]
fn nothing_confirmed_is_lost_to_a_failed_call_and_a_later_power_cut() {
    at_every_step("", Fault::Error, |disk, workload, random, context| {
        verify(&disk.after_power_cut(random), workload, context)
    });
}

/// The restart serves what the kernel still has, which a failed sync may have left unstored.
#[test]
fn what_a_restart_has_served_survives_the_next_power_cut() {
    at_every_step("", Fault::Error, |disk, workload, random, context| {
        let disk = disk.after_kill();
        verify(&disk, workload, context);
        verify(&disk.after_power_cut(random), workload, context);
    });
}

#[test]
fn a_second_power_cut_during_recovery_or_after_it_loses_nothing() {
    at_every_step("", Fault::PowerCut, |disk, workload, random, context| {
        let disk = disk.after_power_cut(random);
        disk.machine().fault = Some((random.usize(1..25), Fault::PowerCut));
        run(&disk, "", random.u64(..), workload);
        verify(&disk.after_power_cut(random), workload, context);
    });
}

#[test]
fn everysec_loses_nothing_to_a_kill_and_stays_whole_through_a_power_cut() {
    at_every_step("appendfsync everysec", Fault::PowerCut, |disk, workload, random, context| {
        verify(&disk.after_kill(), workload, context);
        verify(&disk.after_power_cut(random), &mut Workload::default(), context);
    });
}

/// Whichever step is cut short, a start finds the data as of the last step that was confirmed.
#[test]
fn switching_modes_is_safe_at_every_step() {
    let script = [
        "CONFIG SET appendonly no",
        "SAVE",
        "CONFIG SET appendonly yes",
        "SAVE",
        "CONFIG SET appendonly no",
        "CONFIG SET appendonly yes",
    ];
    let run = |disk: &SimulatedDisk| {
        let Ok(mut broker) = Simulation::on_disk(disk, "save ''", START_MS, |_| true) else {
            return 0;
        };
        let mut is_confirmed = |line: &str| {
            broker.send("admin", line);
            broker.await_reply("admin").is_some_and(|reply| !reply.is_error())
        };
        let mut stored = 0;
        for (id, order) in (1..).zip(script) {
            if is_confirmed(&format!("XADD s {id} f v")) && is_confirmed(order) {
                stored = id;
            } else {
                break;
            }
        }
        stored
    };
    let disk = SimulatedDisk::new();
    assert_eq!(run(&disk), script.len() as i64);
    let steps = disk.machine().steps;
    for (step, fault) in
        (1..=steps).flat_map(|step| [(step, Fault::PowerCut), (step, Fault::Error)])
    {
        let disk = SimulatedDisk::new();
        disk.machine().fault = Some((step, fault));
        let stored = run(&disk);
        for (seed, directives) in (0..6).zip(["", "appendonly no"].into_iter().cycle()) {
            let restarted = Simulation::on_disk(
                &disk.after_power_cut(&mut Rng::with_seed(seed)),
                directives,
                START_MS,
                |_| true,
            );
            let len = restarted
                .unwrap_or_else(|error| panic!("{fault:?} at step {step}: {error}"))
                .ask("XLEN s")
                .number();
            assert!(len >= stored, "{fault:?} at step {step}: {len} of {stored}");
        }
    }
}
