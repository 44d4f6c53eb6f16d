//! A producer and three workers around a broker inside this program.

use aeddy::{Broker, Commands, Config, Error, Handle};
use std::thread;
use std::time::Duration;

const JOBS: u64 = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let broker = Broker::spawn(Config::in_memory())?;
    let mut producer = broker.handle();
    producer.create_group("jobs", "workers")?;
    let mut results = producer.subscribe(&["squares"], &[])?;
    let workers = ["ann", "bob", "cy"].map(|name| {
        let handle = broker.handle();
        thread::spawn(move || work(handle, name))
    });

    for number in 1..=JOBS {
        producer.append("jobs", &[("number", number.to_string())])?;
    }
    let mut sum = 0;
    for _ in 0..JOBS {
        let result = results.receive(Duration::from_secs(10))?.ok_or("a result is missing")?;
        sum += number_in(&result.payload);
    }
    assert_eq!(sum, JOBS * (JOBS + 1) * (2 * JOBS + 1) / 6);

    broker.stop()?;
    for worker in workers {
        assert!(matches!(worker.join(), Ok(Err(Error::Closed))));
    }
    println!("{JOBS} jobs are done, and their squares add up to {sum}");
    Ok(())
}

/// Runs until the broker stops.
fn work(mut broker: Handle, name: &str) -> Result<(), Error> {
    loop {
        for job in broker.read_group("jobs", "workers", name, 10, Duration::MAX)? {
            let number = number_in(job.get("number").unwrap_or_default());
            broker.publish("squares", (number * number).to_string())?;
            broker.acknowledge("jobs", "workers", &[job.id])?;
        }
    }
}

fn number_in(bytes: &[u8]) -> u64 {
    String::from_utf8_lossy(bytes).parse().unwrap_or(0)
}
