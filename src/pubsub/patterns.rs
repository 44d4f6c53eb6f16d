//! An index of glob patterns, so that a publish tries a few of them and not all.
//!
//! A pattern is filed under its *anchor*: the literal bytes that it starts and ends with. For
//! `user:7:*.done` those are `user:7:` and `.done`, and its *shape* is their lengths, 7 and 5. For
//! each shape in use, a channel has only one anchor, so there is only one place to look.
//!
//! A pattern like `*.t7.*` has neither, so its anchor is its longest literal, which is looked for
//! at each offset of the channel.

use super::Audience;
use crate::collection::{HashMap, IndexMap};
use crate::glob;
use std::collections::BTreeMap;

/// Longer ends are cut to this, which bounds the number of shapes.
const MAX_ANCHOR_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Shape {
    Ends { prefix: usize, suffix: usize },
    Inside { len: usize },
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

    #[inline(always)]
    pub fn for_each_match(&self, channel: &[u8], mut found: impl FnMut(&[u8], &Audience<S>)) {
        if !self.by_anchor.is_empty() {
            self.try_anchors(channel, &mut found);
        }
    }

    #[inline(never)]
    fn try_anchors(&self, channel: &[u8], found: &mut impl FnMut(&[u8], &Audience<S>)) {
        let mut try_all = |candidates: &Candidates<S>| {
            let matches = candidates.iter().filter(|(pattern, _)| glob::matches(pattern, channel));
            matches.for_each(|(pattern, audience)| found(pattern, audience));
        };
        for &shape in self.patterns_by_shape.keys() {
            match shape {
                Shape::Ends { prefix, suffix } if prefix + suffix <= channel.len() => {
                    let anchor =
                        self.anchor(shape, &channel[..prefix], &channel[channel.len() - suffix..]);
                    self.by_anchor.get(&anchor).into_iter().for_each(&mut try_all);
                }
                Shape::Ends { .. } => {}
                Shape::Inside { len } => {
                    let anchors = channel.windows(len).map(|part| self.anchor(shape, part, &[]));
                    // A channel can hold one literal twice.
                    let in_use: BTreeMap<_, _> = anchors
                        .filter_map(|anchor| self.by_anchor.get_key_value(&anchor))
                        .collect();
                    in_use.into_values().for_each(&mut try_all);
                }
            }
        }
    }

    fn anchor_of(&self, pattern: &[u8]) -> Anchor {
        let literals = glob::literals(pattern);
        let prefix = &literals[0][..literals[0].len().min(MAX_ANCHOR_BYTES)];
        let suffix = literals[1..]
            .last()
            .map_or(&[][..], |last| &last[last.len().saturating_sub(MAX_ANCHOR_BYTES)..]);
        match literals.iter().max_by_key(|literal| literal.len()) {
            Some(longest) if prefix.is_empty() && suffix.is_empty() && !longest.is_empty() => {
                let len = longest.len().min(MAX_ANCHOR_BYTES);
                self.anchor(Shape::Inside { len }, &longest[..len], &[])
            }
            _ => self.anchor(
                Shape::Ends { prefix: prefix.len(), suffix: suffix.len() },
                prefix,
                suffix,
            ),
        }
    }

    fn anchor(&self, shape: Shape, first: &[u8], second: &[u8]) -> Anchor {
        (shape, self.by_anchor.hasher().hash_one((first, second)))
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
