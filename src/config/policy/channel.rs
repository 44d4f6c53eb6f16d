//! `channel-policy`: what is done so that a channel's messages are not lost.

use super::{Refusal, Rule, key_name};
use crate::config::units;
use crate::resp::quote;
use std::fmt;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChannelPolicy {
    /// The stream that gets a copy of each message.
    pub archive: Option<Box<[u8]>>,
    pub pauses_publisher: bool,
}

const SLOW_SUBSCRIBER: [(&str, bool); 2] = [("disconnect", false), ("pause-publisher", true)];

impl Rule for ChannelPolicy {
    const OPTIONS: &str = "archive and slow-subscriber";

    fn set(&mut self, name: &[u8], value: &[u8]) -> Option<Result<(), Refusal>> {
        Some(match name {
            b"archive" => key_name(value).map(|key| self.archive = Some(key)),
            b"slow-subscriber" => {
                units::choice(value, &SLOW_SUBSCRIBER).map(|pauses| self.pauses_publisher = pauses)
            }
            _ => return None,
        })
    }
}

impl fmt::Display for ChannelPolicy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(key) = &self.archive {
            write!(f, "archive {} ", quote(key))?;
        }
        write!(f, "slow-subscriber {}", units::show_choice(self.pauses_publisher, &SLOW_SUBSCRIBER))
    }
}
