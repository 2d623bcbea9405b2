//! Finds the first thing that keeps a Rollout from being carried out.
//!
//! Where Argo refuses the same spec, the message keeps Argo's words, since alerts and searches match on them.

mod affinity;
mod analysis;
mod blue_green;
mod canary;
mod pods;
mod re2;
mod read;
mod steps;

use serde_json::Value;

pub use self::{pods::borrowed_pods, read::read_spec};
use crate::{
    IntOrString, Rollout, RolloutSpec, SpecError as Problem, duration, keys,
    spec_error::{quoted, shortened},
};

pub(crate) const ROUTING: &str = "spec.strategy.canary.trafficRouting";

pub(crate) type Verdict = Result<(), Problem>;

/// Returns a problem unless the condition holds. The three texts are format strings.
macro_rules! require {
    ($holds:expr, $path:literal, $fault:literal, $fix:literal $(,)?) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::validate::Problem::new(
                format_args!($path),
                format_args!($fault),
                format_args!($fix),
            ));
        }
    };
}
pub(crate) use require;

pub fn rollout(rollout: &Rollout, template: Option<&Value>) -> Verdict {
    let spec = &rollout.spec;
    numbers(spec)?;
    pods::source(rollout, template)?;
    strategy(spec)?;
    affinity::anti_affinity(spec)?;
    annotations(rollout)
}

fn strategy(spec: &RolloutSpec) -> Verdict {
    let fault = match (&spec.strategy.canary, &spec.strategy.blue_green) {
        (Some(canary), None) => return canary::strategy(canary),
        (None, Some(blue_green)) => return blue_green::strategy(blue_green, spec),
        (Some(_), Some(_)) => "Multiple Strategies can not be listed",
        (None, None) => {
            "Required value: Rollout has missing field '.spec.strategy.canary or .spec.strategy.blueGreen'"
        }
    };
    Err(Problem::new("spec.strategy", fault, "set exactly one of canary and blueGreen"))
}

fn numbers(spec: &RolloutSpec) -> Verdict {
    let history = spec.analysis.unwrap_or_default();
    not_negative(
        "spec",
        &[
            ("minReadySeconds", spec.min_ready_seconds),
            ("revisionHistoryLimit", spec.revision_history_limit),
            ("progressDeadlineSeconds", spec.progress_deadline_seconds),
            ("rollbackWindow.revisions", spec.rollback_window.and_then(|window| window.revisions)),
            ("analysis.successfulRunHistoryLimit", history.successful_run_history_limit),
            ("analysis.unsuccessfulRunHistoryLimit", history.unsuccessful_run_history_limit),
        ],
    )?;
    let (deadline, min_ready) = (spec.progress_deadline().as_secs(), spec.min_ready_seconds());
    require!(
        deadline > min_ready.into(),
        "spec.progressDeadlineSeconds",
        "Invalid value: {deadline}: must be greater than minReadySeconds",
        "raise it above {min_ready}",
    );
    Ok(())
}

pub fn annotations(rollout: &Rollout) -> Verdict {
    let written = |key| rollout.metadata.annotation(key).map(|text| (key, text, quoted(text)));
    if let Some((key, text, _)) = written(keys::DRAIN) {
        duration::parse_drain(text)
            .map_err(|error| error.under(format_args!("metadata.annotations[{key}]")))?;
    }
    for (key, text, value) in [keys::INHERIT_ROUTE, keys::HANDS_OFF].into_iter().filter_map(written) {
        require!(
            matches!(text, "true" | "false"),
            "metadata.annotations[{key}]",
            "Invalid value: {value}",
            "write \"true\" or \"false\"",
        );
    }
    Ok(())
}

fn not_negative(parent: &str, fields: &[(&str, Option<i32>)]) -> Verdict {
    for (field, number) in fields {
        let number = number.unwrap_or(0);
        require!(
            number >= 0,
            "{parent}.{field}",
            "Invalid value: {number}: must be greater than or equal to 0",
            "write 0 or more",
        );
    }
    Ok(())
}

fn pod_count(path: &str, written: Option<&IntOrString>) -> Verdict {
    let Some(written) = written else { return Ok(()) };
    let value = quoted(&written.to_string());
    require!(
        written.pods_of(100).is_some(),
        "{path}",
        "Invalid value: {value}",
        "write a number of pods such as 2, or a percentage such as 25%",
    );
    Ok(())
}

pub(crate) fn at_most(path: &str, count: usize, limit: usize) -> Verdict {
    require!(count <= limit, "{path}", "Too many: {count}", "keep to at most {limit}");
    Ok(())
}

/// Refuses the first of `fields` that is set.
fn supported(parent: &str, fields: &[(&str, &crate::Unsupported)], fix: &str) -> Verdict {
    for (field, value) in fields {
        require!(value.is_none(), "{parent}.{field}", "Sluice does not support {field}", "{fix}");
    }
    Ok(())
}

pub(crate) fn object_name(path: &str, name: &str) -> Verdict {
    let value = quoted(name);
    require!(!name.is_empty(), "{path}", "Required value", "name the object");
    require!(
        name.len() <= 253 && name.split('.').all(is_dns_word),
        "{path}",
        "Invalid value: {value}: no object can have this name",
        "use at most 253 lower-case letters, digits, '-' and '.'",
    );
    Ok(())
}

pub(crate) fn is_dns_word(word: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !word.is_empty() && word.trim_matches('-') == word && word.chars().all(is_allowed)
}
