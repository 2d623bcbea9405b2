//! Which states and runs belong to one attempt.

use std::ops::RangeInclusive;

use crate::{case::Case, run::Run};

/// The positions of an attempt's states, up to one of them.
pub type Attempt = RangeInclusive<usize>;

pub fn attempt_until(case: &Case, last: usize) -> Attempt {
    let states = &case.release.states;
    let earlier = states[..last].iter().rposition(|it| it.abort_seen || !it.has_release_of(&states[last]));
    earlier.map_or(0, |at| at + 1)..=last
}

pub fn runs_of<'a>(case: &Case<'a>, attempt: Attempt) -> impl Iterator<Item = &'a Run> + Clone + use<'a> {
    let release = case.release;
    let hash = &release.states[*attempt.end()].current;
    release.runs.iter().filter(move |run| attempt.contains(&run.created_in) && run.hash == *hash)
}
