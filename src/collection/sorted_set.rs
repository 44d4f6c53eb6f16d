//! Members in the order of their scores. Every range is found as a range of ranks.

use super::rope::head;
use super::{Dict, Rope, Weigh};
use std::ops::Range;

const SCORE_BYTES: usize = 8;

#[derive(Clone, Default)]
pub struct SortedSet {
    /// Each element is a [sortable](sortable) score and then the member.
    order: Rope,
    /// Absent for as long as the order has been one leaf, which is quick to search.
    scores: Option<Box<Dict<f64>>>,
}

/// A member, until the set changes.
#[derive(Clone, Copy)]
pub struct Found {
    pub score: f64,
    /// In the index, if there is one.
    position: usize,
}

/// A score as a number that sorts the same way.
#[inline]
fn sortable(score: f64) -> u64 {
    // Adding zero turns -0 into 0.
    let bits = (score + 0.0).to_bits();
    if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
}

#[inline]
fn decode(element: &[u8]) -> (&[u8], f64) {
    let bits = head(element);
    let score = f64::from_bits(if bits >> 63 == 1 { bits & !(1 << 63) } else { !bits });
    (&element[SCORE_BYTES..], score)
}

impl SortedSet {
    #[inline]
    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn packed_bytes(&self) -> &[u8] {
        self.order.packed_bytes()
    }

    /// The members by position, which is a cursor that survives changes. A small set has none.
    pub fn index(&self) -> Option<&Dict<f64>> {
        self.scores.as_deref()
    }

    #[inline]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        self.find(member).map(|found| found.score)
    }

    #[inline]
    pub fn find(&self, member: &[u8]) -> Option<Found> {
        let Some(scores) = &self.scores else {
            let pack = self.order.as_pack()?;
            let position = pack.position(1, SCORE_BYTES, member)?;
            return Some(Found { score: decode(pack.get(position)).1, position });
        };
        scores.find(member).map(|(position, &score)| Found { score, position })
    }

    /// How many members come before this one, whether or not it is there.
    #[inline]
    pub fn rank(&self, member: &[u8], score: f64) -> usize {
        self.order.rank(Some(sortable(score)), |element| &element[SCORE_BYTES..] < member)
    }

    /// How many members have a lower score, or with `or_equal` no higher one.
    pub fn count_below_score(&self, score: f64, or_equal: bool) -> usize {
        self.order.rank(Some(sortable(score)), |_| or_equal)
    }

    /// The same for names. As on Redis, it means something only if the names are in order too.
    pub fn count_below_name(&self, name: &[u8], or_equal: bool) -> usize {
        self.order.rank(None, |element| {
            let order = element[SCORE_BYTES..].cmp(name);
            if or_equal { order.is_le() } else { order.is_lt() }
        })
    }

    pub fn at(&self, rank: usize) -> (&[u8], f64) {
        decode(self.order.get(rank))
    }

    #[inline]
    pub fn range(
        &self,
        ranks: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = (&[u8], f64)> + ExactSizeIterator {
        self.order.range(ranks).map(decode)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&[u8], f64)> + ExactSizeIterator {
        self.range(0..self.len())
    }

    /// Gives `member` a score, which must be a number. `old` must be what [`find`](Self::find) says.
    #[inline]
    pub fn put(&mut self, member: &[u8], old: Option<Found>, score: f64) {
        if let Some(old) = old {
            self.unlink(member, old.score);
        }
        let place =
            self.order.search(Some(sortable(score)), |element| &element[SCORE_BYTES..] < member);
        self.order.insert(place, [&sortable(score).to_be_bytes(), member]);
        match &mut self.scores {
            Some(scores) => match old {
                Some(old) => *scores.at_mut(old.position).1 = score + 0.0,
                None => _ = scores.insert_new(member, score + 0.0),
            },
            None if self.order.is_packed() => {}
            None => self.build_index(),
        }
    }

    #[cold]
    fn build_index(&mut self) {
        let mut scores = Dict::default();
        self.iter().for_each(|(member, score)| _ = scores.insert_new(member, score));
        self.scores = Some(Box::new(scores));
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        let score = match &mut self.scores {
            Some(scores) => scores.remove(member),
            None => self.score(member),
        };
        score.map(|score| self.unlink(member, score)).is_some()
    }

    /// Takes a member that is there out of the order.
    #[inline]
    fn unlink(&mut self, member: &[u8], score: f64) {
        let after =
            self.order.search(Some(sortable(score)), |element| &element[SCORE_BYTES..] <= member);
        self.order.remove_one(after.last_passed());
    }

    pub fn remove_range(&mut self, ranks: Range<usize>) {
        if let Some(scores) = &mut self.scores {
            self.order
                .range(ranks.clone())
                .for_each(|element| _ = scores.remove(decode(element).0));
        }
        self.order.remove(ranks);
    }

    /// A quick copy, which can be walked but not searched.
    pub fn for_snapshot(&self) -> Self {
        Self { order: self.order.clone(), scores: None }
    }
}

/// No member may come twice.
impl<T: AsRef<[u8]>> FromIterator<(T, f64)> for SortedSet {
    fn from_iter<I: IntoIterator<Item = (T, f64)>>(members: I) -> Self {
        let mut set = Self::default();
        members.into_iter().for_each(|(member, score)| set.put(member.as_ref(), None, score));
        set
    }
}

impl Weigh for SortedSet {
    #[inline]
    fn bytes(&self) -> usize {
        let index = self.index().map_or(0, |scores| size_of_val(scores) + scores.table_bytes());
        size_of_val(&self.scores) + self.order.bytes() + index
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashMap;

    #[test]
    fn ranks_agree_with_sorting() {
        let mut random = fastrand::Rng::with_seed(7);
        for (names, scores) in [(50, 5), (20_000, 3), (20_000, 1_000_000)] {
            let (mut set, mut model) = (SortedSet::default(), HashMap::new());
            for _ in 0..60_000 {
                let member = random.u32(..names).to_string().into_bytes();
                let score = f64::from(random.i32(-scores..scores)) / 2.0;
                assert_eq!(set.score(&member), model.get(&member).copied());
                if random.u8(..4) > 0 {
                    set.put(&member, set.find(&member), score);
                    model.insert(member, score);
                } else {
                    assert_eq!(set.remove(&member), model.remove(&member).is_some());
                }
            }
            let mut sorted: Vec<_> =
                model.iter().map(|(name, &score)| (&name[..], score)).collect();
            sorted.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(b.0)));
            assert!(set.iter().eq(sorted.iter().copied()));
            for (rank, &(member, score)) in sorted.iter().enumerate() {
                assert_eq!(set.rank(member, score), rank);
                let below = sorted.partition_point(|other| other.1 < score);
                assert_eq!(set.count_below_score(score, false), below);
            }
        }
    }
}
