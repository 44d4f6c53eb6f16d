//! `client-output-buffer-limit`: how far behind a client may fall before it is disconnected.

use super::Refusal;
use super::units::{self, LARGEST};
use crate::resp::Args;
use std::fmt;
use std::ops::Index;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientClass {
    Normal,
    Replica,
    PubSub,
}

impl ClientClass {
    const NAMES: [(&str, Self); 4] = [
        ("normal", Self::Normal),
        ("slave", Self::Replica),
        ("pubsub", Self::PubSub),
        ("replica", Self::Replica),
    ];

    pub fn parse(name: &[u8]) -> Option<Self> {
        units::choice(name, &Self::NAMES).ok()
    }
}

/// A limit of zero bytes is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputLimit {
    pub hard_bytes: usize,
    soft_bytes: usize,
    pub soft_seconds: u32,
}

impl OutputLimit {
    #[inline]
    pub fn lower_bytes(&self) -> usize {
        [self.hard_bytes, self.soft_bytes]
            .into_iter()
            .filter(|&limit| limit > 0)
            .min()
            .unwrap_or(usize::MAX)
    }

    /// Whether a backlog of `bytes` is clear of both limits.
    #[inline]
    pub fn allows(&self, bytes: usize) -> bool {
        [self.hard_bytes, self.soft_bytes].iter().all(|&limit| limit == 0 || bytes < limit)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutputLimits([OutputLimit; 3]);

impl Default for OutputLimits {
    fn default() -> Self {
        Self([
            OutputLimit { hard_bytes: 0, soft_bytes: 0, soft_seconds: 0 },
            OutputLimit { hard_bytes: 256 << 20, soft_bytes: 64 << 20, soft_seconds: 60 },
            OutputLimit { hard_bytes: 32 << 20, soft_bytes: 8 << 20, soft_seconds: 60 },
        ])
    }
}

impl OutputLimits {
    /// Takes any number of `<class> <hard> <soft> <seconds>`. Other classes keep their limits.
    pub(super) fn set(&mut self, words: Args) -> Result<(), Refusal> {
        let (settings @ [_, ..], []) = words.as_chunks() else {
            return Err("Wrong number of arguments in buffer limit configuration.".into());
        };
        for [class, hard, soft, seconds] in settings {
            let class = ClientClass::parse(class)
                .ok_or("Invalid client class specified in buffer limit configuration.")?;
            let (Ok(hard_bytes), Ok(soft_bytes), Ok(soft_seconds)) = (
                units::size(hard, 0..=LARGEST),
                units::size(soft, 0..=LARGEST),
                units::integer(seconds, 0..=u32::MAX),
            ) else {
                return Err(
                    "Error in hard, soft or soft_seconds setting in buffer limit configuration."
                        .into(),
                );
            };
            self.0[class as usize] = OutputLimit { hard_bytes, soft_bytes, soft_seconds };
        }
        Ok(())
    }
}

impl Index<ClientClass> for OutputLimits {
    type Output = OutputLimit;

    #[inline]
    fn index(&self, class: ClientClass) -> &OutputLimit {
        &self.0[class as usize]
    }
}

impl fmt::Display for OutputLimits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let classes = ClientClass::NAMES.iter().zip(&self.0).map(|((name, _), limit)| {
            format!("{name} {} {} {}", limit.hard_bytes, limit.soft_bytes, limit.soft_seconds)
        });
        f.write_str(&classes.collect::<Vec<_>>().join(" "))
    }
}
