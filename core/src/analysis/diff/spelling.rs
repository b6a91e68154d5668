//! Invents a name that matches some globs, misses others, and is not taken.
//!
//! Names are tried by length, with all globs read side by side. Two beginnings that have come
//! equally far in every glob have the same endings, so only one of them is carried on.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Bound;

use super::search::MAX_STEPS;
use crate::base::Name;

/// The characters of a namespace's name, with those first that look least like a real one.
const ALPHABET: &str = "xyzqwvutsrponmlkjihgfedcba0123456789-";
/// No glob can spell this out, and yet a cluster's name may have it.
const OUTLANDISH: char = '+';

/// What is asked of a name.
pub(super) struct Spelling<'s> {
    /// Each with whether it is to match.
    pub globs: Vec<(&'s str, bool)>,
    pub taken: Vec<&'s BTreeSet<Name>>,
    is_valid: fn(&str) -> bool,
}

/// For each glob, every rest of it that could still match after the beginning of a name.
type Progress<'s> = Vec<BTreeSet<&'s str>>;

impl<'s> Spelling<'s> {
    pub(super) fn new(is_valid: fn(&str) -> bool) -> Self {
        Self { globs: Vec::new(), taken: Vec::new(), is_valid }
    }

    /// None if there is no such name, or if `steps` has passed its bound.
    pub(super) fn shortest(&self, steps: &mut usize) -> Option<String> {
        let start: Progress<'s> =
            self.globs.iter().map(|(glob, _)| rests(glob).collect()).collect();
        let mut queue = VecDeque::from([(String::new(), start)]);
        let mut seen = BTreeSet::new();
        while let Some((beginning, progress)) = queue.pop_front().filter(|_| *steps <= MAX_STEPS) {
            for letter in self.letters(&beginning, &progress) {
                *steps += 10 * (1 + self.globs.len());
                let name = format!("{beginning}{letter}");
                let progress: Progress<'s> = progress.iter().map(|it| after(it, letter)).collect();
                let globs = || progress.iter().zip(self.globs.iter().map(|(_, wanted)| *wanted));
                let is_valid = (self.is_valid)(&name);
                if is_valid
                    && globs().all(|(rests, wanted)| rests.contains("") == wanted)
                    && !self.taken.iter().any(|names| names.contains(&*name))
                {
                    return Some(name);
                }
                let can_go_on = (is_valid || (self.is_valid)(&format!("{name}x")))
                    && globs().all(|(rests, wanted)| !wanted || !rests.is_empty());
                let peculiar = self.begins_a_taken_name(&name).then(|| name.clone());
                if can_go_on && seen.insert((progress.clone(), is_valid, peculiar)) {
                    queue.push_back((name, progress));
                }
            }
        }
        None
    }

    /// The letters worth trying next: those that a wanted glob spells out, and one that means
    /// nothing to any glob or taken name, which does as well as all the others.
    fn letters(&self, beginning: &str, progress: &Progress<'s>) -> Vec<char> {
        let spelled = |only_wanted: bool| -> BTreeSet<char> {
            let globs = progress.iter().zip(&self.globs);
            let rests =
                globs.filter(|(_, (_, wanted))| *wanted || !only_wanted).flat_map(|it| it.0);
            rests.filter_map(|rest| rest.chars().next()).filter(|c| !"*?".contains(*c)).collect()
        };
        let meaningful = spelled(false);
        let neutral = ALPHABET.chars().filter(|c| *c != '-').find(|letter| {
            !meaningful.contains(letter)
                && !self.begins_a_taken_name(&format!("{beginning}{letter}"))
        });
        match neutral {
            Some(letter) => [letter].into_iter().chain(spelled(true)).collect(),
            None => ALPHABET.chars().chain([OUTLANDISH]).chain(spelled(true)).collect(),
        }
    }

    fn begins_a_taken_name(&self, beginning: &str) -> bool {
        self.taken.iter().any(|names| {
            let mut later = names.range::<str, _>((Bound::Included(beginning), Bound::Unbounded));
            later.next().is_some_and(|name| name.starts_with(beginning))
        })
    }
}

/// `glob`, and what is left of it where its leading stars match nothing.
fn rests(glob: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(glob), |rest| rest.strip_prefix('*'))
}

fn after<'s>(before: &BTreeSet<&'s str>, letter: char) -> BTreeSet<&'s str> {
    let step = |rest: &&'s str| {
        if rest.starts_with('*') { Some(*rest) } else { rest.strip_prefix(['?', letter]) }
    };
    before.iter().filter_map(step).flat_map(rests).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::is_dns_label;

    fn namespace(like: &[&str], unlike: &[&str], taken: &[String]) -> Option<String> {
        let taken = taken.iter().map(|name| name.as_str().into()).collect();
        let mut spelling = Spelling::new(is_dns_label);
        spelling.globs.extend(like.iter().map(|glob| (*glob, true)));
        spelling.globs.extend(unlike.iter().map(|glob| (*glob, false)));
        spelling.taken.push(&taken);
        spelling.shortest(&mut 0)
    }

    #[test]
    fn a_name_is_found_exactly_where_the_globs_leave_one() {
        for (like, unlike, name) in [
            (&["pr-*"][..], &[][..], Some("pr-x")),
            (&["pr-*", "*-eu"], &[], Some("pr-eu")),
            (&["pr-*"], &["pr-?", "*x"], Some("pr-yy")),
            (&["pr-1*"], &["pr-*"], None),
            (&["a*", "b*"], &[], None),
            (&["a?*"], &["a?", "a??*"], None),
            (&["*-eu"], &["?*-eu"], None),
        ] {
            assert_eq!(namespace(like, unlike, &[]).as_deref(), name, "{like:?} {unlike:?}");
        }
    }

    #[test]
    fn the_last_free_name_is_found() {
        let mut taken: Vec<_> = ALPHABET.chars().map(|letter| format!("a{letter}")).collect();
        assert_eq!(namespace(&["a?"], &[], &taken), None);
        taken.retain(|name| name != "a7");
        assert_eq!(namespace(&["a?"], &[], &taken).as_deref(), Some("a7"));
    }
}
