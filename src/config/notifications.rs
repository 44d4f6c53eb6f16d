//! `notify-keyspace-events`: a letter for each kind of event, and for each kind of channel.

use super::Refusal;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventClass {
    Generic,
    String,
    List,
    Set,
    Hash,
    SortedSet,
    Expired,
    Stream = 8,
    New = 11,
    Overwritten,
    TypeChanged,
    KeyMiss = 16,
}

/// In the order that CONFIG GET gives. A class's number is the place of its letter.
const LETTERS: &[u8] = b"g$lshzxetdanocKEm";
/// What `A` stands for: the letters up to `a`.
const ALL: u32 = (1 << 11) - 1;
const KEYSPACE: u32 = 1 << 14;
const KEYEVENT: u32 = 1 << 15;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notifications(u32);

impl Notifications {
    pub fn parse(letters: &[u8]) -> Result<Self, Refusal> {
        let bits = letters.iter().map(|letter| match letter {
            b'A' => Ok(ALL),
            b'S' | b'T' | b'I' | b'V' => Err("subkey notifications are not supported"),
            _ => memchr::memchr(*letter, LETTERS)
                .map(|place| 1 << place)
                .ok_or("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'."),
        });
        Ok(Self(bits.collect::<Result<Vec<_>, _>>()?.into_iter().fold(0, |all, bit| all | bit)))
    }

    #[inline]
    pub fn includes(self, class: EventClass) -> bool {
        self.0 & 1 << class as u32 != 0 && self.0 & (KEYSPACE | KEYEVENT) != 0
    }

    /// Whether events go to a channel that is named for the key.
    pub fn by_key(self) -> bool {
        self.0 & KEYSPACE != 0
    }

    /// Whether keys go to a channel that is named for the event.
    pub fn by_event(self) -> bool {
        self.0 & KEYEVENT != 0
    }
}

impl fmt::Display for Notifications {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (all, rest) = if self.0 & ALL == ALL { ("A", self.0 & !ALL) } else { ("", self.0) };
        let letters = (0..LETTERS.len()).filter(|place| rest & 1 << place != 0);
        write!(f, "{all}{}", letters.map(|place| char::from(LETTERS[place])).collect::<String>())
    }
}
