//! Searches for an input that breaks the property that `PROPERTY` names. `fuzz/run` starts it.

#![no_main]
#![allow(dead_code, reason = "the tests use more of these modules than the properties do")]

#[path = "../tests/broker/disk.rs"]
mod disk;
#[path = "../tests/broker/properties.rs"]
mod properties;
#[path = "../tests/broker/simulation.rs"]
mod simulation;
#[path = "../tests/support"]
mod support {
    pub mod value;
}

use properties::{PROPERTIES, Property};
use std::sync::LazyLock;

static CHOSEN: LazyLock<Property> = LazyLock::new(|| {
    let name = std::env::var("PROPERTY").expect("PROPERTY is set");
    PROPERTIES.into_iter().find(|property| property.name == name).expect("a property has that name")
});

libfuzzer_sys::fuzz_target!(
    init: for (index, sample) in (CHOSEN.samples)().iter().enumerate() {
        std::fs::write(format!("fuzz/corpus/{}/sample-{index}", CHOSEN.name), sample).unwrap();
    },
    |input: &[u8]| (CHOSEN.check)(input)
);
