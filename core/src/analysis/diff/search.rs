//! Finds a call that a formula holds for, or proves that there is none.
//!
//! The search starts from an ordinary call and mends it. It takes a part of the formula that the
//! call breaks, tries each way of meeting that part, and chooses the one fact anew that the way is
//! about. Parts that the call already meets cost no branch, so rules that people write take a few
//! steps. Rules can also encode any puzzle, so the steps are bounded.

use super::formula::{Facts, Formula, Number, Party, Pattern, Ranges, Word, is_within};
use super::spelling::Spelling;
use crate::base::{Name, is_dns_label};

/// The work that one Service may take in each direction: well under a second.
pub(super) const MAX_STEPS: usize = 10_000_000;
/// One puzzle may cover every Service. So once a cluster has taken this much work, each further
/// Service gets only what ordinary rules need.
pub(super) const MAX_STEPS_OF_CLUSTER: usize = 10 * MAX_STEPS;
const ORDINARY_STEPS: usize = 20_000;

#[derive(Debug)]
pub(super) enum Outcome<'a> {
    Found(Facts<'a>),
    Impossible,
    /// There may be such a call.
    GaveUp,
}

#[derive(Debug)]
pub(super) struct Search<'a> {
    start: Facts<'a>,
    /// Names that exist make better examples than invented ones, so these are tried first.
    familiar: &'a [(Party, Name)],
    steps: usize,
    /// The steps that it is not given, and that `steps` starts from.
    withheld: usize,
}

/// A formula, and whether it is to hold.
type Goal<'f, 'a> = (&'f Formula<'a>, bool);

#[derive(Clone)]
struct Branch<'f, 'a> {
    /// The whole formula, and then each way that was chosen to meet a part of it.
    goals: Vec<Goal<'f, 'a>>,
    /// The conditions on single facts that follow from the goal. The call meets them all.
    settled: Vec<Goal<'f, 'a>>,
    call: Facts<'a>,
}

/// The conditions on a fact contradict each other.
struct Contradiction;

impl<'a> Search<'a> {
    /// `spent` are the steps of the cluster's earlier searches.
    pub(super) fn new(start: Facts<'a>, familiar: &'a [(Party, Name)], spent: usize) -> Self {
        let steps = if spent > MAX_STEPS_OF_CLUSTER { MAX_STEPS - ORDINARY_STEPS } else { 0 };
        Self { start, familiar, steps, withheld: steps }
    }

    pub(super) fn steps(&self) -> usize {
        self.steps - self.withheld
    }

    /// Of the parts of an `All`, the earlier ones are met first.
    pub(super) fn find(&mut self, formula: &Formula<'a>) -> Outcome<'a> {
        let call = self.start.clone();
        let mut branches = vec![Branch { goals: vec![(formula, true)], settled: Vec::new(), call }];
        while let Some(mut branch) = branches.pop() {
            let Some(goal) = self.broken(branch.goals.iter().rev().copied(), &branch.call) else {
                return Outcome::Found(branch.call);
            };
            if let (Formula::All(choices) | Formula::Any(choices), wanted) = goal {
                self.steps += choices.len() * (branch.goals.len() + branch.settled.len());
                branches.extend(choices.iter().rev().map(|choice| {
                    let mut branch = branch.clone();
                    branch.goals.push((choice, wanted));
                    branch
                }));
            } else if self.settle(&mut branch, goal).is_ok() {
                branches.push(branch);
            }
            if self.steps > MAX_STEPS {
                return Outcome::GaveUp;
            }
        }
        Outcome::Impossible
    }

    /// Within the first goal that the call breaks: a condition on one fact, or a choice of ways.
    fn broken<'f>(
        &mut self,
        goals: impl IntoIterator<Item = Goal<'f, 'a>>,
        call: &Facts<'a>,
    ) -> Option<Goal<'f, 'a>> {
        let is_broken =
            |(goal, wanted): &Goal<'f, 'a>| goal.suspensions(call, &mut self.steps) != *wanted;
        match goals.into_iter().find(is_broken)? {
            (Formula::Not(inner), wanted) => self.broken([(&**inner, !wanted)], call),
            (Formula::All(parts), wanted @ true) | (Formula::Any(parts), wanted @ false) => {
                self.broken(parts.iter().map(|part| (part, wanted)).collect::<Vec<_>>(), call)
            }
            goal => Some(goal),
        }
    }

    /// Chooses the fact that `goal` is about anew, so that it meets all conditions on it so far.
    fn settle<'f>(
        &mut self,
        Branch { settled, call, .. }: &mut Branch<'f, 'a>,
        goal: Goal<'f, 'a>,
    ) -> Result<(), Contradiction> {
        settled.push(goal);
        if let (Formula::Word(word, _), _) = goal {
            let patterns = settled.iter().filter_map(|(formula, wanted)| match formula {
                Formula::Word(other, pattern) if other == word => Some((pattern, *wanted)),
                _ => None,
            });
            let value = self.choose_word(*word, &patterns.collect::<Vec<_>>())?;
            call.words.remove(word);
            call.words.extend(value.map(|value| (*word, value)));
        } else if let (Formula::Number(number, _), _) = goal {
            let ranges = settled.iter().filter_map(|(formula, wanted)| match formula {
                Formula::Number(other, ranges) if other == number => Some((&**ranges, *wanted)),
                _ => None,
            });
            let value = self.choose_number(*number, &ranges.collect::<Vec<_>>())?;
            call.numbers.remove(number);
            call.numbers.extend(value.map(|value| (*number, value)));
        }
        Ok(())
    }

    fn choose_word(
        &mut self,
        word: Word<'a>,
        patterns: &[(&Pattern<'a>, bool)],
    ) -> Result<Option<Name>, Contradiction> {
        let fits = |value: Option<&str>| patterns.iter().all(|(it, is)| it.fits(value) == *is);
        let mut spelling = Spelling::new(match word {
            Word::Name(Party::Namespace) => is_dns_label,
            _ => |text| !text.is_empty(),
        });
        let mut choices = Vec::new();
        for pattern in patterns {
            match pattern {
                (Pattern::Among(names), true) => choices.push(names),
                (Pattern::Among(names), false) => spelling.taken.push(names),
                (Pattern::Like(glob), wanted) => spelling.globs.push((glob.as_str(), *wanted)),
                (Pattern::Anything, _) => {}
            }
        }
        if let Some(names) = choices.into_iter().min_by_key(|names| names.len()) {
            let name = names.iter().inspect(|_| self.steps += 1).find(|name| fits(Some(name)));
            return name.cloned().map(Some).ok_or(Contradiction);
        }
        let familiar = self.familiar.iter().filter(|(party, _)| word == Word::Name(*party));
        let familiar = familiar.map(|(_, name)| name).find(|name| fits(Some(name))).cloned();
        let name = familiar.or_else(|| spelling.shortest(&mut self.steps).map(Name::from));
        let name = name.filter(|name| fits(Some(name)));
        if name.is_some() || fits(None) { Ok(name) } else { Err(Contradiction) }
    }

    fn choose_number(
        &mut self,
        number: Number,
        conditions: &[(&Ranges, bool)],
    ) -> Result<Option<u128>, Contradiction> {
        let ranges = || conditions.iter().flat_map(|(ranges, _)| *ranges);
        let cost = ranges().count();
        let mut fits = |value: &Option<u128>| {
            self.steps += cost;
            conditions.iter().all(|(ranges, wanted)| is_within(ranges, *value) == *wanted)
        };
        // Whatever is left of the ranges begins where one of them begins, or just after one ends.
        let edges = ranges().flat_map(|range| [Some(*range.start()), range.end().checked_add(1)]);
        let edges = edges.flatten().filter(|edge| number != Number::Port || *edge <= 0xffff);
        edges.map(Some).chain([None]).find(&mut fits).ok_or(Contradiction)
    }
}
