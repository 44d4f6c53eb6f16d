//! A load whose every transaction can be recognised afterwards, for the crash tests.
//!
//! Transaction `n` adds `n` to two streams, delivers it to a group, and acknowledges it if it is even.

use crate::support::value::Value;
use std::collections::BTreeSet;

pub const SET_UP: &str = "XGROUP CREATE jobs crew 0 MKSTREAM";
pub const REPLIES_PER_TRANSACTION: usize = 6;

#[derive(Default)]
pub struct Workload {
    sent: u64,
    /// Must be there.
    pub confirmed: BTreeSet<u64>,
    /// Must not be.
    refused: BTreeSet<u64>,
}

impl Workload {
    pub fn next_transaction(&mut self) -> Vec<u8> {
        self.sent += 1;
        let (n, acknowledged) =
            (self.sent, if self.sent.is_multiple_of(2) { self.sent } else { 0 });
        let body = "x".repeat(n as usize * 37 % 150 + 1);
        format!(
            "MULTI\r\nXADD jobs {n} body {body}\r\nXADD audit {n} n {n}\r\n\
             XREADGROUP GROUP crew w{} COUNT 1 STREAMS jobs >\r\nXACK jobs crew {acknowledged}\r\nEXEC\r\n",
            n % 3
        )
        .into_bytes()
    }

    pub fn last_sent(&self) -> u64 {
        self.sent
    }

    /// Takes in any reply to transaction `n`.
    pub fn hear(&mut self, n: u64, reply: &Value) {
        if reply.is_error() {
            self.refused.insert(n);
        } else if let [first, ..] = reply.items() {
            assert_eq!(first.text(), format!("{n}-0"), "{reply}");
            self.confirmed.insert(n);
        }
    }

    /// Checks a restarted server. Whatever it has is from then on as good as confirmed.
    pub fn verify(&mut self, mut call: impl FnMut(&str) -> Value, context: &str) {
        let mut numbers = |request: &str| -> BTreeSet<u64> {
            call(request)
                .items()
                .iter()
                .map(|entry| entry.items()[0].text().trim_end_matches("-0").parse().unwrap())
                .collect()
        };
        let present = numbers("XRANGE jobs - +");
        let lost: Vec<_> = self.confirmed.difference(&present).collect();
        assert!(lost.is_empty(), "{context}: lost {lost:?}");
        assert!(present.is_disjoint(&self.refused), "{context}: a refused write was made");
        assert_eq!(numbers("XRANGE audit - +"), present, "{context}: a transaction was split");
        let odd = present.iter().copied().filter(|n| n % 2 == 1).collect();
        assert_eq!(
            numbers("XPENDING jobs crew - + 1000000"),
            odd,
            "{context}: a delivery or an acknowledgement was undone"
        );
        self.confirmed = present;
    }
}
