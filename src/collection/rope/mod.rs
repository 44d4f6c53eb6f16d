//! A sequence of byte strings that finds, adds or removes any of them in logarithmic time.
//!
//! It is a B-tree whose leaves are [`Pack`]s and whose branches count what is under each child. A
//! short one is a single leaf. Lists are ropes, and so is the order of a sorted set.

mod node;
mod search;

pub use node::head;

use super::Weigh;
use super::pack::Pack;
use node::Node;
use search::{Path, Place};
use std::ops::Range;

#[derive(Clone, Default)]
pub struct Rope(Node);

impl Rope {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// All of it, if it is short enough to be one leaf.
    #[inline]
    pub(super) fn as_pack(&self) -> Option<&Pack> {
        if let Node::Leaf(pack) = &self.0 { Some(pack) } else { None }
    }

    #[inline]
    pub fn packed_bytes(&self) -> &[u8] {
        self.as_pack().map_or(&[], Pack::as_bytes)
    }

    pub fn is_packed(&self) -> bool {
        self.as_pack().is_some()
    }

    /// `index` must be below [`len`](Self::len).
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let (pack, index) = self.0.leaf_at(index);
        pack.get(index)
    }

    #[inline]
    pub fn range(&self, range: Range<usize>) -> Elements<'_> {
        Elements { rope: self, range, leaf: None }
    }

    pub fn iter(&self) -> Elements<'_> {
        self.range(0..self.len())
    }

    /// In a sorted rope, how many elements come before a point whose first eight bytes are `point_head`.
    /// `is_before` decides for the elements that have the same head, or for all if there is none.
    #[inline]
    pub fn rank(&self, point_head: Option<u64>, is_before: impl Fn(&[u8]) -> bool) -> usize {
        self.0.rank(point_head, is_before)
    }

    /// The same point, as a place to insert at.
    #[inline]
    pub(super) fn search(
        &self,
        point_head: Option<u64>,
        is_before: impl Fn(&[u8]) -> bool,
    ) -> Path {
        self.0.search(point_head, is_before)
    }

    #[inline]
    pub fn remove_one(&mut self, place: impl Place) {
        self.0.remove_one(place);
        self.0.grow_shorter();
    }

    /// Adds an element that is made of `parts`.
    #[inline]
    pub fn insert<const N: usize>(&mut self, place: impl Place, parts: [&[u8]; N]) {
        let overflow = self.0.insert(place, parts);
        if !overflow.is_empty() {
            self.0.grow_taller(overflow);
        }
    }

    pub fn push(&mut self, element: &[u8]) {
        self.insert(self.len(), [element]);
    }

    #[inline]
    pub fn remove(&mut self, range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        self.0.remove(range);
        self.0.grow_shorter();
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Rope {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        let mut rope = Self::default();
        elements.into_iter().for_each(|element| rope.push(element.as_ref()));
        rope
    }
}

impl Weigh for Rope {
    #[inline]
    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

/// Some of a rope's elements. It goes down the tree once for each leaf.
#[derive(Clone)]
pub struct Elements<'a> {
    rope: &'a Rope,
    range: Range<usize>,
    /// The leaf that was last read, and the index of its first element.
    leaf: Option<(&'a Pack, usize)>,
}

impl<'a> Elements<'a> {
    #[inline]
    fn get(&mut self, index: usize) -> &'a [u8] {
        match self.leaf {
            Some((pack, first)) if index.wrapping_sub(first) < pack.len() => {
                pack.get(index - first)
            }
            _ => {
                let (pack, offset) = self.rope.0.leaf_at(index);
                self.leaf = Some((pack, index - offset));
                pack.get(offset)
            }
        }
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.range.next().map(|index| self.get(index))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.range.size_hint()
    }
}

impl DoubleEndedIterator for Elements<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.range.next_back().map(|index| self.get(index))
    }
}

impl ExactSizeIterator for Elements<'_> {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_vector_and_leaves_its_clones_alone() {
        let mut random = fastrand::Rng::with_seed(5);
        for longest in [3, 200, 70_000] {
            let (mut rope, mut model) = (Rope::default(), Vec::new());
            for insert_percent in [100, 50, 90, 10] {
                let (copy, model_then) = (rope.clone(), model.clone());
                for step in 0..20_000 {
                    let anywhere = random.usize(..=model.len());
                    let at = *random.choice(&[0, model.len(), anywhere, anywhere]).unwrap();
                    if random.u8(..100) < insert_percent {
                        let size = random.usize(..if step % 50 == 0 { longest } else { 9 });
                        model.insert(at, vec![step as u8; size]);
                        rope.insert(at, [&model[at]]);
                    } else {
                        let end = at + if step % 4000 == 0 { random.usize(..6000) } else { 1 };
                        rope.remove(at..end.min(model.len()));
                        model.drain(at..end.min(model.len()));
                    }
                }
                assert!(rope.iter().eq(&model) && rope.iter().rev().eq(model.iter().rev()));
                assert!(copy.iter().eq(&model_then));
                let least = model.iter().map(|element| element.len() + 2).sum();
                assert!((least..3 * least + 200).contains(&rope.bytes()), "{}", rope.bytes());
            }
        }
    }
}
