//! Which limits of a guardrail hold for an object, given its exceptions and the time.

use super::{Exception, Guardrail};
use crate::base::Time;
use crate::model::{Kind, Match, Scope, Subject};

/// Where and when a guardrail is asked about an object.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Situation<'a> {
    pub cluster: Subject<'a>,
    pub namespace: Subject<'a>,
    pub now: Option<Time>,
}

impl Situation<'_> {
    pub(crate) fn matches(&self, scope: &Scope) -> Match {
        scope.matches_place(self.cluster, self.namespace)
    }
}

/// How a guardrail that selects an object stands to it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Coverage<'a> {
    /// As it is written.
    pub guardrail: &'a Guardrail,
    /// The exception that decides, if one does.
    pub exception: Option<&'a Exception>,
    /// Whether unknown labels could make it otherwise. Missing knowledge lifts no guardrail.
    pub is_assumed: bool,
}

impl<'a> Coverage<'a> {
    /// The guardrail with the limits that hold, unless it is lifted whole.
    pub(crate) fn in_force(self) -> Option<&'a Guardrail> {
        self.exception.map_or(Some(self.guardrail), |exception| exception.remainder.as_ref())
    }
}

impl Guardrail {
    /// The first exception that matches and has not lapsed decides. Where unknown labels leave open
    /// which that is, the limits of each candidate hold, so there may be several answers.
    pub(crate) fn coverage(
        &self,
        kind: Kind,
        at: Situation<'_>,
        object: Subject<'_>,
    ) -> impl Iterator<Item = Coverage<'_>> + use<'_> {
        let matches = |scope: &Scope| at.matches(scope).min(scope.service.matches(object));
        let selected = if self.kinds.contains(&kind) { matches(&self.scope) } else { Match::No };
        let (mut candidates, mut exception, mut is_open) = (Vec::new(), None, false);
        for each in self.exceptions_at(at.now).filter(|_| selected != Match::No) {
            match matches(&each.scope) {
                Match::No => {}
                Match::Unknown => {
                    is_open = true;
                    candidates.extend(each.remainder.is_some().then_some(each));
                }
                Match::Yes => {
                    exception = Some(each);
                    break;
                }
            }
        }
        let is_lifted = exception.is_some_and(|it| it.remainder.is_none());
        let is_assumed = !is_lifted && (is_open || selected == Match::Unknown);
        let known = Coverage { guardrail: self, exception, is_assumed };
        let candidates = (candidates.into_iter()).map(move |it| Coverage {
            exception: Some(it),
            is_assumed: true,
            ..known
        });
        (selected != Match::No).then_some(known).into_iter().chain(candidates)
    }

    /// Whether unknown labels of the cluster or the namespace leave open which limits hold there.
    pub(crate) fn is_assumed_in(&self, at: Situation<'_>) -> bool {
        let mut scopes = self.exceptions_at(at.now).map(|it| &it.scope).chain([&self.scope]);
        scopes.any(|scope| at.matches(scope) == Match::Unknown)
    }

    fn exceptions_at(&self, now: Option<Time>) -> impl Iterator<Item = &Exception> + Clone {
        self.except.iter().filter(move |exception| !exception.has_lapsed(now))
    }

    /// The limits that hold for a Service of this name, whatever labels that Service may get.
    pub(crate) fn for_any_service_named(
        &self,
        name: &str,
        at: Situation<'_>,
    ) -> Option<Coverage<'_>> {
        let service = Subject::named(name, None);
        let may_except = self.exceptions_at(at.now).find(|exception| {
            at.matches(&exception.scope) == Match::Yes
                && exception.scope.service.matches(service) != Match::No
        });
        let is_certain = self.scope.service.selects(service)
            && may_except.is_none_or(|exception| exception.scope.service.selects(service));
        self.coverage(Kind::Service, at, service).next().filter(|_| is_certain)
    }

    /// The moments after `now` at which one of its exceptions lapses.
    pub(crate) fn lapses_after(&self, now: Option<Time>) -> impl Iterator<Item = Time> {
        self.exceptions_at(now).filter_map(Exception::until)
    }

    /// `now`, and each later moment at which other limits may come to hold.
    pub(crate) fn moments_from(&self, now: Option<Time>) -> impl Iterator<Item = Option<Time>> {
        [now].into_iter().chain(self.lapses_after(now).map(Some))
    }

    /// Whether an object's new labels free it from a limit, now or later.
    pub(crate) fn releases_object(
        &self,
        kind: Kind,
        at: Situation<'_>,
        old: Subject<'_>,
        new: Subject<'_>,
    ) -> bool {
        self.moments_from(at.now).any(|now| {
            let in_force = |object| {
                self.coverage(kind, Situation { now, ..at }, object).filter_map(Coverage::in_force)
            };
            in_force(old).any(|was| !in_force(new).any(|is| is.limits.are_within(&was.limits)))
        })
    }

    /// Whether a namespace's new labels may free any object there from a limit, now or later.
    pub(crate) fn releases_namespace(&self, at: Situation<'_>, relabelled: Subject<'_>) -> bool {
        let releases = |old: Situation<'_>| {
            let new = Situation { namespace: relabelled, ..old };
            let holding = |at| {
                let holds = move |it: &&Exception| Situation::matches(&at, &it.scope) == Match::Yes;
                self.exceptions_at(old.now).filter(holds)
            };
            let is_among = |one: &Exception, at| holding(at).any(|other| std::ptr::eq(one, other));
            let was_free = (holding(old).take_while(|it| it.remainder.is_none()))
                .any(|it| it.scope.service.is_empty());
            // An exception may also be stricter than what holds without it.
            let lost = holding(old).filter(|it| !is_among(it, new));
            let loses_stricter = lost.filter_map(|it| it.remainder.as_ref()).any(|lost| {
                let mut others = holding(new).map(|it| it.remainder.as_ref()).chain([Some(self)]);
                others.any(|other| other.is_none_or(|it| !it.limits.are_within(&lost.limits)))
            });
            old.matches(&self.scope) != Match::No
                && !was_free
                && (new.matches(&self.scope) == Match::No
                    || holding(new).any(|it| !is_among(it, old))
                    || loses_stricter)
        };
        self.moments_from(at.now).any(|now| releases(Situation { now, ..at }))
    }
}
