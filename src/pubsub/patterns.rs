//! An index of glob patterns, so that a publish tries a few of them and not all.
//!
//! A pattern is filed under its *anchor*: the literal bytes that it starts and ends with. For
//! `user:7:*.done` those are `user:7:` and `.done`, and its *shape* is their lengths, 7 and 5. For
//! each shape in use, a channel has only one anchor, so there is only one place to look.

use super::Audience;
use crate::collection::{HashMap, IndexMap};
use crate::glob;
use std::collections::BTreeMap;

/// Longer ends are cut to this, which bounds the number of shapes.
const MAX_ANCHOR_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Shape {
    prefix: usize,
    suffix: usize,
}

/// Two anchors that share a hash only cost each other a failed match.
type Anchor = (Shape, u64);

type Candidates<S> = IndexMap<Box<[u8]>, Audience<S>>;

pub struct Patterns<S> {
    by_anchor: HashMap<Anchor, Candidates<S>>,
    patterns_by_shape: BTreeMap<Shape, usize>,
}

impl<S> Default for Patterns<S> {
    fn default() -> Self {
        Self { by_anchor: HashMap::default(), patterns_by_shape: BTreeMap::new() }
    }
}

impl<S> Patterns<S> {
    pub fn len(&self) -> usize {
        self.patterns_by_shape.values().sum()
    }

    pub fn get_or_insert(&mut self, pattern: &[u8]) -> &mut Audience<S> {
        let anchor = self.anchor_of(pattern);
        self.by_anchor.entry(anchor).or_default().entry(pattern.into()).or_insert_with(|| {
            *self.patterns_by_shape.entry(anchor.0).or_default() += 1;
            Audience::default()
        })
    }

    /// Lets `change` at a pattern's audience, and removes the pattern if it returns `true`.
    pub fn remove_if(&mut self, pattern: &[u8], change: impl FnOnce(&mut Audience<S>) -> bool) {
        let anchor @ (shape, _) = self.anchor_of(pattern);
        let Some(candidates) = self.by_anchor.get_mut(&anchor) else { return };
        if !candidates.get_mut(pattern).is_some_and(change) {
            return;
        }
        candidates.swap_remove(pattern);
        if candidates.is_empty() {
            self.by_anchor.remove(&anchor);
        }
        match self.patterns_by_shape.get_mut(&shape) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(self.patterns_by_shape.remove(&shape)),
        }
    }

    #[inline]
    pub fn for_each_match(&self, channel: &[u8], mut found: impl FnMut(&[u8], &Audience<S>)) {
        if self.by_anchor.is_empty() {
            return;
        }
        for shape in self
            .patterns_by_shape
            .keys()
            .filter(|shape| shape.prefix + shape.suffix <= channel.len())
        {
            let anchor =
                self.anchor(&channel[..shape.prefix], &channel[channel.len() - shape.suffix..]);
            for (pattern, audience) in self.by_anchor.get(&anchor).into_iter().flatten() {
                if glob::matches(pattern, channel) {
                    found(pattern, audience);
                }
            }
        }
    }

    fn anchor_of(&self, pattern: &[u8]) -> Anchor {
        let (prefix, suffix) = glob::literal_ends(pattern);
        let prefix = &prefix[..prefix.len().min(MAX_ANCHOR_BYTES)];
        self.anchor(prefix, &suffix[suffix.len().saturating_sub(MAX_ANCHOR_BYTES)..])
    }

    fn anchor(&self, prefix: &[u8], suffix: &[u8]) -> Anchor {
        let shape = Shape { prefix: prefix.len(), suffix: suffix.len() };
        (shape, self.by_anchor.hasher().hash_one((prefix, suffix)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn finds_exactly_what_trying_every_pattern_finds() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut word = |alphabet: &[u8]| -> Vec<u8> {
            (0..random.usize(..7)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
        };
        let (mut index, mut all) = (Patterns::<u8>::default(), BTreeSet::new());
        for round in 0..3000 {
            let pattern = word(br"aaabbb**?[]^-\");
            index.get_or_insert(&pattern);
            all.insert(pattern);
            if round % 3 == 0 {
                let gone = word(b"ab*");
                index.remove_if(&gone, |_| true);
                all.remove(&gone);
            }
            let (channel, mut found) = (word(b"aaabbb*"), Vec::new());
            index.for_each_match(&channel, |pattern, _| found.push(pattern.to_vec()));
            found.sort();
            assert!(found.iter().eq(all.iter().filter(|pattern| glob::matches(pattern, &channel))));
            assert_eq!(index.len(), all.len());
        }
    }
}
