//! Sets of calls, as formulas over the facts of a call.
//!
//! A formula refers to nothing outside itself: port names, named addresses and the labels of known
//! objects are already looked up. So formulas from two inputs can be compared and combined.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv6Addr};
use std::ops::{Not, RangeInclusive};
use std::rc::Rc;

use crate::base::Name;
use crate::model::Glob;

/// What a selector can be about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Party {
    Cluster,
    Namespace,
    Pod,
    Node,
    Endpoint,
}

/// A fact that is text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Word<'a> {
    Name(Party),
    Account,
    /// Has a value, no matter which, when the party's labels are known.
    Labelled(Party),
    Label(Party, &'a str),
}

/// A fact that is a number. For addresses, see [`number_of`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Number {
    Source,
    Destination,
    Port,
}

/// Where the IPv4 addresses lie among the numbers.
pub(super) const IPV4: RangeInclusive<u128> = 0xffff_0000_0000..=0xffff_ffff_ffff;

/// An IPv4 address counts as the IPv6 address that it is mapped to.
pub(super) fn number_of(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().into(),
        IpAddr::V6(address) => address.into(),
    }
}

pub(super) fn address_of(number: u128) -> IpAddr {
    Ipv6Addr::from(number).to_canonical()
}

/// One call. A fact that is left out is unknown, or a label that is absent.
#[derive(Clone, Debug, Default)]
pub(super) struct Facts<'a> {
    pub words: BTreeMap<Word<'a>, Name>,
    pub numbers: BTreeMap<Number, u128>,
}

pub(super) type NameSet = Rc<BTreeSet<Name>>;

/// A condition on one word. No condition is met by a word that is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Pattern<'a> {
    Anything,
    Like(&'a Glob),
    Among(NameSet),
}

impl Pattern<'_> {
    pub(super) fn fits(&self, value: Option<&str>) -> bool {
        value.is_some_and(|value| match self {
            Self::Anything => true,
            Self::Like(glob) => glob.matches(value),
            Self::Among(names) => names.contains(value),
        })
    }
}

pub(super) type Ranges = [RangeInclusive<u128>];

pub(super) fn is_within(ranges: &Ranges, value: Option<u128>) -> bool {
    value.is_some_and(|value| ranges.iter().any(|range| range.contains(&value)))
}

/// A set of calls. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Formula<'a> {
    Word(Word<'a>, Pattern<'a>),
    Number(Number, Rc<Ranges>),
    Not(Rc<Self>),
    All(Rc<[Self]>),
    Any(Rc<[Self]>),
}

impl<'a> Formula<'a> {
    pub(super) fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::All(parts.into_iter().collect())
    }

    pub(super) fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::Any(parts.into_iter().collect())
    }

    pub(super) fn known(word: Word<'a>) -> Self {
        Self::Word(word, Pattern::Anything)
    }

    pub(super) fn among(word: Word<'a>, names: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        Self::Word(word, Pattern::Among(Rc::new(names.into_iter().map(Into::into).collect())))
    }

    pub(super) fn within(
        number: Number,
        ranges: impl IntoIterator<Item = RangeInclusive<u128>>,
    ) -> Self {
        Self::Number(number, ranges.into_iter().collect())
    }

    /// The formulas of which this is the union.
    pub(super) fn alternatives(&self) -> &[Self] {
        match self {
            Self::Any(parts) => parts,
            whole => std::slice::from_ref(whole),
        }
    }

    /// Whether the call is in the set. Adds the work that it took to `steps`.
    pub(super) fn suspensions(&self, call: &Facts<'a>, steps: &mut usize) -> bool {
        *steps += 1;
        match self {
            Self::Word(word, pattern) => pattern.fits(call.words.get(word).map(|value| &**value)),
            Self::Number(number, ranges) => is_within(ranges, call.numbers.get(number).copied()),
            Self::Not(inner) => !inner.suspensions(call, steps),
            Self::All(parts) => parts.iter().all(|part| part.suspensions(call, steps)),
            Self::Any(parts) => parts.iter().any(|part| part.suspensions(call, steps)),
        }
    }
}

impl Not for Formula<'_> {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Rc::new(self))
    }
}
