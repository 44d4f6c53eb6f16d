//! Hashes and sets. A set is a hash whose fields have no values.

use super::pack::{Pack, partition_point};
use super::{Dict, Text, Weigh};
use crate::resp::parse_integer;

/// A packed collection is searched from end to end, so it must be short.
const PACKED_MEMBERS: usize = 128;
const PACKED_NUMBERS: usize = 512;
const PACKED_BYTES: usize = 8192;

pub type Hash = Members<Text>;
pub type Set = Members<()>;

/// What goes with each name.
pub trait Payload: Clone {
    /// How many strings a member is, its name included.
    const WIDTH: usize;
    fn new(bytes: &[u8]) -> Self;
    fn bytes(&self) -> &[u8];
}

impl Payload for Text {
    const WIDTH: usize = 2;

    #[inline]
    fn new(bytes: &[u8]) -> Self {
        Self::new(bytes)
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        self
    }
}

impl Payload for () {
    const WIDTH: usize = 1;

    fn new(_: &[u8]) {}

    fn bytes(&self) -> &[u8] {
        &[]
    }
}

/// Programs come to rely on the order in which Redis lists small collections, so that is kept.
#[derive(Clone)]
pub enum Members<P> {
    /// A set of integers, in ascending order.
    Numbers(Pack),
    /// In the order of their arrival.
    Packed(Pack),
    Indexed(Box<Indexed<P>>),
}

#[derive(Clone)]
pub struct Indexed<P> {
    dict: Dict<P>,
    value_bytes: usize,
}

impl<P: Payload> Default for Members<P> {
    fn default() -> Self {
        if P::WIDTH == 1 { Self::Numbers(Pack::default()) } else { Self::Packed(Pack::default()) }
    }
}

impl<P: Payload> Members<P> {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(pack) | Self::Packed(pack) => pack.len() / P::WIDTH,
            Self::Indexed(indexed) => indexed.dict.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether positions are a cursor that survives changes, as a [`Dict`]'s are.
    pub fn is_indexed(&self) -> bool {
        matches!(self, Self::Indexed(_))
    }

    pub fn index(&self) -> Option<&Dict<P>> {
        if let Self::Indexed(indexed) = self { Some(&indexed.dict) } else { None }
    }

    #[inline]
    pub fn packed_bytes(&self) -> &[u8] {
        match self {
            Self::Numbers(pack) | Self::Packed(pack) => pack.as_bytes(),
            Self::Indexed(_) => &[],
        }
    }

    /// The name and value at `position`, which must be below [`len`](Self::len).
    #[inline]
    pub fn at(&self, position: usize) -> (&[u8], &[u8]) {
        match self {
            Self::Packed(pack) if P::WIDTH == 2 => {
                (pack.get(2 * position), pack.get(2 * position + 1))
            }
            Self::Numbers(pack) | Self::Packed(pack) => (pack.get(position), &[]),
            Self::Indexed(indexed) => {
                let (name, value) = indexed.dict.at(position);
                (name, value.bytes())
            }
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> {
        (0..self.len()).map(|position| self.at(position))
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.iter().map(|(name, _)| name)
    }

    #[inline]
    fn position(&self, name: &[u8]) -> Option<usize> {
        match self {
            Self::Numbers(pack) => {
                Some(place_of(pack, name)).filter(|&at| at < pack.len() && pack.get(at) == name)
            }
            Self::Packed(pack) => pack.position(P::WIDTH, 0, name).map(|at| at / P::WIDTH),
            Self::Indexed(indexed) => indexed.dict.position(name),
        }
    }

    #[inline]
    pub fn contains(&self, name: &[u8]) -> bool {
        self.position(name).is_some()
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.position(name).map(|position| self.at(position).1)
    }

    /// Adds a member, or replaces its value. Returns whether it is new.
    #[inline]
    pub fn insert(&mut self, name: &[u8], value: &[u8]) -> bool {
        let position = self.position(name);
        if position.is_some() && P::WIDTH == 1 {
            return false;
        }
        self.make_room(name, value, position.is_none());
        match (&mut *self, position) {
            (Self::Numbers(pack), _) => {
                pack.insert(place_of(pack, name), [name]);
            }
            (Self::Packed(pack), None) => {
                [name, value][..P::WIDTH].iter().for_each(|element| pack.push(element));
            }
            (Self::Packed(pack), Some(position)) => pack.replace(2 * position + 1, value),
            (Self::Indexed(indexed), None) => {
                indexed.dict.insert_new(name, P::new(value));
                indexed.value_bytes += Text::heap_bytes_for(value.len());
            }
            (Self::Indexed(indexed), Some(position)) => {
                let old = std::mem::replace(indexed.dict.at_mut(position).1, P::new(value));
                indexed.value_bytes += Text::heap_bytes_for(value.len());
                indexed.value_bytes -= Text::heap_bytes_for(old.bytes().len());
            }
        }
        position.is_none()
    }

    /// Changes to a form that can take this member. Every member keeps its position.
    #[inline]
    fn make_room(&mut self, name: &[u8], value: &[u8], is_new: bool) {
        let len = self.len() + usize::from(is_new);
        if let Self::Numbers(pack) = self
            && (len > PACKED_NUMBERS || parse_integer(name).is_none())
        {
            *self = Self::Packed(std::mem::take(pack));
        }
        if let Self::Packed(pack) = self
            && (len > PACKED_MEMBERS || pack.payload() + name.len() + value.len() > PACKED_BYTES)
        {
            *self = self.to_indexed();
        }
    }

    #[cold]
    fn to_indexed(&self) -> Self {
        let mut indexed =
            Self::Indexed(Box::new(Indexed { dict: Dict::default(), value_bytes: 0 }));
        self.iter().for_each(|(name, value)| _ = indexed.insert(name, value));
        indexed
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        self.position(name).map(|position| self.remove_at(position)).is_some()
    }

    pub fn remove_at(&mut self, position: usize) {
        match self {
            Self::Numbers(pack) | Self::Packed(pack) => {
                pack.remove(P::WIDTH * position..P::WIDTH * (position + 1));
            }
            Self::Indexed(indexed) => {
                let old = indexed.dict.remove_at(position);
                indexed.value_bytes -= Text::heap_bytes_for(old.bytes().len());
            }
        }
    }

    /// A quick copy, which can be walked but not searched.
    pub fn for_snapshot(&self) -> Self {
        let Self::Indexed(indexed) = self else { return self.clone() };
        Self::Indexed(Box::new(Indexed { dict: indexed.dict.without_index(), ..**indexed }))
    }
}

/// Where `number` is, or belongs. Of two integers with one sign, the longer is further from zero.
fn place_of(numbers: &Pack, number: &[u8]) -> usize {
    let is_less = |index| match (numbers.get(index), number) {
        (a @ [b'-', ..], b @ [b'-', ..]) => {
            a.len().cmp(&b.len()).then_with(|| a.iter().cmp(b)).is_gt()
        }
        ([b'-', ..], _) => true,
        (_, [b'-', ..]) => false,
        (a, b) => a.len().cmp(&b.len()).then_with(|| a.iter().cmp(b)).is_lt(),
    };
    // Most sets of numbers are made in ascending order.
    match numbers.len() {
        len @ 1.. if is_less(len - 1) => len,
        len => partition_point(len, is_less),
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Set {
    fn from_iter<I: IntoIterator<Item = T>>(members: I) -> Self {
        let mut set = Self::default();
        members.into_iter().for_each(|member| _ = set.insert(member.as_ref(), &[]));
        set
    }
}

impl<P: Payload> Weigh for Members<P> {
    #[inline]
    fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Numbers(pack) | Self::Packed(pack) => pack.heap_bytes(),
                Self::Indexed(indexed) => {
                    size_of::<Indexed<P>>() + indexed.dict.table_bytes() + indexed.value_bytes
                }
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    fn agrees_with_a_map<P: Payload>(names: i32, prefixes: &[&str], longest_value: usize) {
        let mut random = fastrand::Rng::with_seed(6);
        let (mut members, mut model) = (Members::<P>::default(), BTreeMap::new());
        for step in 0..20_000 {
            let prefix = random.choice(&prefixes[..=step * prefixes.len() / 20_000]).unwrap();
            let name = format!("{prefix}{}", random.i32(-names..names)).into_bytes();
            assert_eq!(members.get(&name), model.get(&name).map(Vec::as_slice));
            if random.u8(..3) > 0 {
                let value = vec![step as u8; random.usize(..=longest_value)];
                assert_eq!(members.insert(&name, &value), model.insert(name, value).is_none());
            } else {
                assert_eq!(members.remove(&name), model.remove(&name).is_some());
            }
        }
        let copy = members.for_snapshot();
        model.keys().for_each(|name| assert!(members.remove(name)));
        let copied = copy.iter().map(|(name, value)| (name.to_vec(), value.to_vec()));
        assert_eq!(copied.collect::<BTreeMap<_, _>>(), model);
        assert!(members.is_empty() && members.bytes() < 1000, "{} bytes", members.bytes());
    }

    #[test]
    fn every_form_agrees_with_a_map() {
        for names in [5, 60, 300, 2000] {
            agrees_with_a_map::<()>(names, &[""], 0);
            agrees_with_a_map::<()>(names, &["", "0", "a long name, that is not held inline"], 0);
            agrees_with_a_map::<Text>(names, &[""], 5);
            agrees_with_a_map::<Text>(names, &["f"], 2000);
        }
    }
}
