//! The B-tree under a rope.

use super::search::Place;
use crate::collection::pack::Pack;
use crate::collection::unshare;
use std::ops::Range;
use triomphe::Arc;

const LEAF_ELEMENTS: usize = 128;
/// An element that is longer than this has a leaf to itself.
const LEAF_BYTES: usize = 4096;
pub const BRANCH_CHILDREN: usize = 32;

#[derive(Clone)]
pub enum Node {
    Leaf(Pack),
    Branch(Branch),
}

#[derive(Clone)]
pub struct Branch {
    pub children: Vec<Child>,
    len: usize,
    bytes: usize,
}

/// A subtree, with what a search needs to know without visiting it.
#[derive(Clone)]
pub struct Child {
    pub len: usize,
    bytes: usize,
    /// The [`head`] of its first element.
    pub head: u64,
    pub node: Arc<Node>,
}

/// An element's first eight bytes as a number that sorts as they do, or zero if it is shorter.
#[inline]
pub fn head(element: &[u8]) -> u64 {
    element.first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes))
}

impl Default for Node {
    fn default() -> Self {
        Self::Leaf(Pack::default())
    }
}

impl Node {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Leaf(pack) => pack.len(),
            Self::Branch(branch) => branch.len,
        }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Leaf(pack) => pack.heap_bytes(),
                Self::Branch(branch) => branch.bytes + branch.children.len() * size_of::<Child>(),
            }
    }

    #[inline]
    fn head(&self) -> u64 {
        match self {
            Self::Leaf(pack) => head(pack.get(0)),
            Self::Branch(branch) => branch.children.first().map_or(0, |first| first.head),
        }
    }

    /// The leaf that holds an element, and its index there.
    #[inline]
    pub fn leaf_at(&self, mut index: usize) -> (&Pack, usize) {
        let mut node = self;
        loop {
            match node {
                Self::Leaf(pack) => return (pack, index),
                Self::Branch(branch) => {
                    let child;
                    (child, index) = branch.locate(index);
                    node = &branch.children[child].node;
                }
            }
        }
    }

    /// Makes a root that had no room, and its overflow, the children of a new one.
    #[cold]
    pub fn grow_taller(&mut self, overflow: Vec<Self>) {
        let nodes = [std::mem::take(self)].into_iter().chain(overflow);
        let mut root = Branch::new(nodes.map(Child::new).collect());
        root.tidy(0..root.children.len());
        *self = Node::Branch(root);
    }

    /// Replaces a root that has one child by that child.
    #[inline]
    pub fn grow_shorter(&mut self) {
        while let Node::Branch(Branch { children, .. }) = self
            && children.len() <= 1
        {
            *self = children.pop().map(|only| Arc::unwrap_or_clone(only.node)).unwrap_or_default();
        }
    }

    /// Returns the nodes that must follow this one, if it had no room.
    pub fn insert<const N: usize>(&mut self, place: impl Place, parts: [&[u8]; N]) -> Vec<Self> {
        match self {
            Self::Leaf(pack) => {
                let index = place.in_leaf();
                let size = pack.payload() + parts.iter().map(|part| part.len()).sum::<usize>();
                if pack.len() == 0 || (pack.len() < LEAF_ELEMENTS && size <= LEAF_BYTES) {
                    pack.insert(index, parts);
                    return Vec::new();
                }
                // Cutting at the new element leaves a queue's leaves full. The parent joins scraps.
                let mut alone = Pack::default();
                alone.insert(0, parts);
                vec![Self::Leaf(alone), Self::Leaf(pack.split_off(index))]
            }
            Self::Branch(branch) => {
                let (child, place) = place.step(branch);
                let overflow = branch.change(child, |node| node.insert(place, parts));
                if overflow.is_empty() { overflow } else { branch.adopt(child, overflow) }
            }
        }
    }

    /// Returns whether that has left this node [small](Self::is_small).
    pub fn remove_one(&mut self, place: impl Place) -> bool {
        match self {
            Self::Leaf(pack) => pack.remove(place.in_leaf()..place.in_leaf() + 1),
            Self::Branch(branch) => {
                let (child, place) = place.step(branch);
                if branch.change(child, |node| node.remove_one(place)) {
                    branch.tidy(child..child + 1);
                }
            }
        }
        self.is_small()
    }

    pub fn remove(&mut self, range: Range<usize>) {
        let branch = match self {
            Self::Leaf(pack) => return pack.remove(range),
            Self::Branch(branch) => branch,
        };
        let ((first, mut start), mut left) = (branch.locate(range.start), range.len());
        let (mut next, mut is_untidy) = (first, false);
        while left > 0 {
            let len = branch.children[next].len;
            let taken = left.min(len - start);
            if taken == len {
                let child = branch.children.remove(next);
                (branch.len, branch.bytes) = (branch.len - len, branch.bytes - child.bytes);
                is_untidy = true;
            } else {
                is_untidy |= branch.change(next, |node| {
                    node.remove(start..start + taken);
                    node.is_small()
                });
                next += 1;
            }
            (start, left) = (0, left - taken);
        }
        if is_untidy {
            branch.tidy(first..next);
        }
    }

    /// Only then is it worth a look at its neighbours, which are seldom in the cache.
    #[inline]
    fn is_small(&self) -> bool {
        match self {
            Self::Leaf(pack) => pack.len() <= LEAF_ELEMENTS / 2 && pack.payload() <= LEAF_BYTES / 2,
            Self::Branch(branch) => branch.children.len() <= BRANCH_CHILDREN / 2,
        }
    }

    /// Whether the two would make one node that is not about to be split again.
    #[inline]
    fn has_room_for(&self, next: &Self) -> bool {
        let is_roomy = |size, limit| size <= limit / 4 * 3;
        match (self, next) {
            (Self::Leaf(a), Self::Leaf(b)) => {
                is_roomy(a.len() + b.len(), LEAF_ELEMENTS)
                    && is_roomy(a.payload() + b.payload(), LEAF_BYTES)
            }
            (Self::Branch(a), Self::Branch(b)) => {
                is_roomy(a.children.len() + b.children.len(), BRANCH_CHILDREN)
            }
            _ => false,
        }
    }

    /// `next` must be at the same depth.
    fn append(&mut self, next: &Self) {
        match (self, next) {
            (Self::Leaf(pack), Self::Leaf(next)) => pack.extend(next, 0),
            (Self::Branch(branch), Self::Branch(next)) => {
                *branch = Branch::new([&branch.children[..], &next.children].concat());
            }
            _ => unreachable!("all leaves are at one depth"),
        }
    }
}

impl Child {
    fn new(node: Node) -> Self {
        Self { len: node.len(), bytes: node.bytes(), head: node.head(), node: Arc::new(node) }
    }
}

impl Branch {
    fn new(children: Vec<Child>) -> Self {
        let sum = |part: fn(&Child) -> usize| children.iter().map(part).sum();
        Self { len: sum(|child| child.len), bytes: sum(|child| child.bytes), children }
    }

    /// The child that holds an element, and its index there. The end counts as in the last child.
    #[inline]
    pub fn locate(&self, index: usize) -> (usize, usize) {
        if index < self.len / 2 {
            let (mut child, mut start) = (0, 0);
            while start + self.children[child].len <= index {
                (child, start) = (child + 1, start + self.children[child].len);
            }
            return (child, index - start);
        }
        let (mut child, mut start) = (self.children.len(), self.len);
        loop {
            (child, start) = (child - 1, start - self.children[child - 1].len);
            if start <= index {
                return (child, index - start);
            }
        }
    }

    /// Lets `change` at a child, and brings the counts up to date.
    #[inline]
    fn change<R>(&mut self, index: usize, change: impl FnOnce(&mut Node) -> R) -> R {
        let child = &mut self.children[index];
        let node = unshare(&mut child.node);
        let result = change(node);
        child.head = node.head();
        self.len = self.len + node.len() - std::mem::replace(&mut child.len, node.len());
        self.bytes = self.bytes + node.bytes() - std::mem::replace(&mut child.bytes, node.bytes());
        result
    }

    /// Puts `nodes` after a child. Returns the half of this branch that there is then no room for.
    #[cold]
    fn adopt(&mut self, child: usize, nodes: Vec<Node>) -> Vec<Node> {
        let (mut children, end) = (std::mem::take(&mut self.children), child + 1 + nodes.len());
        children.splice(child + 1..child + 1, nodes.into_iter().map(Child::new));
        *self = Self::new(children);
        self.tidy(child..end);
        if self.children.len() <= BRANCH_CHILDREN {
            return Vec::new();
        }
        let tail = self.children.split_off(self.children.len() / 2);
        *self = Self::new(std::mem::take(&mut self.children));
        vec![Node::Branch(Self::new(tail))]
    }

    /// Drops those of the `changed` children that are empty, and joins the small to their neighbours.
    #[inline]
    fn tidy(&mut self, changed: Range<usize>) {
        for index in (changed.start..self.children.len().min(changed.end + 1)).rev() {
            if self.children[index].len == 0 {
                self.bytes -= self.children.remove(index).bytes;
            }
        }
        for index in (changed.start.max(1)..self.children.len().min(changed.end + 1)).rev() {
            if self.children[index - 1].node.has_room_for(&self.children[index].node) {
                let next = self.children.remove(index);
                (self.len, self.bytes) = (self.len - next.len, self.bytes - next.bytes);
                self.change(index - 1, |node| node.append(&next.node));
            }
        }
    }
}
