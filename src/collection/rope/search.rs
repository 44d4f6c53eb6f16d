//! Finding a place in a rope: by its index, or in a sorted one by what belongs there.

use super::node::{BRANCH_CHILDREN, Branch, Child, Node, head};
use crate::collection::pack::partition_point;

/// How many of `len` sorted items come before a point. Heads mostly tell, and are quick to compare.
#[inline]
fn count_before(
    len: usize,
    point_head: Option<u64>,
    with_lower_head: impl Fn(u64) -> usize,
    head_at: impl Fn(usize) -> u64,
    is_before: impl Fn(usize) -> bool,
) -> usize {
    let low = point_head.map_or(0, with_lower_head);
    let precedes = |at| point_head.is_none_or(|point| head_at(at) == point) && is_before(at);
    if low == len || !precedes(low) {
        return low;
    }
    low + 1 + partition_point(len - low - 1, |offset| precedes(low + 1 + offset))
}

/// A way down the tree.
pub trait Place: Copy {
    /// The child to go to, and the way on from there.
    fn step(self, branch: &Branch) -> (usize, Self);
    fn in_leaf(self) -> usize;
}

impl Place for usize {
    #[inline]
    fn step(self, branch: &Branch) -> (usize, Self) {
        branch.locate(self)
    }

    #[inline]
    fn in_leaf(self) -> usize {
        self
    }
}

/// What a search has found, until the tree changes.
#[derive(Clone, Copy)]
pub struct Path {
    /// The child at each level, with the root's in the lowest bits.
    steps: u128,
    index: usize,
}

impl Path {
    const STEP_BITS: u32 = BRANCH_CHILDREN.ilog2() + 1;

    /// A search that passes any element ends in the leaf of the last that it passed.
    #[inline]
    pub fn last_passed(self) -> Self {
        Self { index: self.index - 1, ..self }
    }
}

impl Place for Path {
    #[inline]
    fn step(self, _: &Branch) -> (usize, Self) {
        (
            self.steps as usize % (1 << Self::STEP_BITS),
            Self { steps: self.steps >> Self::STEP_BITS, ..self },
        )
    }

    #[inline]
    fn in_leaf(self) -> usize {
        self.index
    }
}

impl Node {
    /// The way to a point in a sorted tree. `pass` is shown the children that each step leaves behind.
    #[inline]
    fn descend(
        &self,
        point_head: Option<u64>,
        is_before: impl Fn(&[u8]) -> bool,
        mut pass: impl FnMut(&[Child]),
    ) -> Path {
        let (mut node, mut steps, mut shift) = (self, 0, 0);
        loop {
            let children = match node {
                Node::Branch(branch) => &branch.children,
                Node::Leaf(pack) => {
                    // Each step of the search would wait for memory in turn. This waits once.
                    let lines = pack.as_bytes().as_chunks::<64>().0.iter();
                    std::hint::black_box(lines.fold(0, |all, line| all | line[0]));
                    let head_at = |at| head(pack.get(at));
                    let lower = |point| partition_point(pack.len(), |at| head_at(at) < point);
                    let index = count_before(pack.len(), point_head, lower, head_at, |at| {
                        is_before(pack.get(at))
                    });
                    return Path { steps, index };
                }
            };
            let later = &children[1..];
            let lower = |point| later.iter().filter(|child| child.head < point).count();
            let decide = |at: usize| is_before(later[at].node.leaf_at(0).0.get(0));
            let index = count_before(later.len(), point_head, lower, |at| later[at].head, decide);
            pass(&children[..index]);
            (node, steps, shift) =
                (&children[index].node, steps | (index as u128) << shift, shift + Path::STEP_BITS);
        }
    }

    #[inline]
    pub fn search(&self, point_head: Option<u64>, is_before: impl Fn(&[u8]) -> bool) -> Path {
        self.descend(point_head, is_before, |_| ())
    }

    #[inline]
    pub fn rank(&self, point_head: Option<u64>, is_before: impl Fn(&[u8]) -> bool) -> usize {
        let mut passed = 0;
        let count =
            |children: &[Child]| passed += children.iter().map(|child| child.len).sum::<usize>();
        self.descend(point_head, is_before, count).index + passed
    }
}
