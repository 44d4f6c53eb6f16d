//! Each parser's property, on seeded mutations of valid input.

use crate::differential::seeds;
use crate::properties::PROPERTIES;
use fastrand::Rng;

fn mutate(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let at = random.usize(..=input.len());
    let end = (at + random.usize(..4)).min(input.len());
    let replacement = match random.u8(..5) {
        0 => Vec::new(),
        1 => (at..end).map(|_| random.u8(..)).collect(),
        2 => vec![*random.choice(b"*$\r\n-019\"' \\[]\0\xff").unwrap()],
        3 => other.into(),
        _ => other.iter().skip(random.usize(..=other.len())).take(8).copied().collect(),
    };
    input.splice(at..end, replacement);
}

#[test]
fn every_parser_keeps_its_property() {
    for property in PROPERTIES {
        let samples = (property.samples)();
        samples.iter().for_each(|sample| (property.check)(sample));
        for seed in seeds(0..1500) {
            let mut random = Rng::with_seed(seed);
            let mut input = random.choice(&samples).unwrap().clone();
            for _ in 0..random.u8(1..4) {
                let other = random.choice(&samples).unwrap();
                mutate(&mut input, other, &mut random);
            }
            let outcome = std::panic::catch_unwind(|| (property.check)(&input));
            assert!(outcome.is_ok(), "{}, seed {seed}: {}", property.name, input.escape_ascii());
        }
    }
}
