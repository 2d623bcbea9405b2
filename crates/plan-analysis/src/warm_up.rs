//! An empty result counts only once the revision can have produced data: it has a pod, that pod has traffic, and
//! the provider has had time to collect. Until then the result says nothing, for the revision or against it.
//!
//! Such a measurement is stored as `Pending`. That shows why nothing is counted, and that the run is alive.

use jiff::Timestamp;
use sluice_resources::{AnalysisPhase, AnalysisRun, Measurement, Serving};

use crate::after;

/// `started` is when the provider was asked.
pub fn discount(found: Measurement, run: &AnalysisRun, started: Timestamp) -> Measurement {
    let until = match run.serving().filter(|_| is_empty(&found)) {
        Some(Serving::NotYet) => format!("{:#} after the new revision has a pod and traffic", run.warm_up()),
        Some(Serving::Since(since)) if started < after(since, run.warm_up()) => {
            format!("{:.0}", after(since, run.warm_up()))
        }
        _ => return found,
    };
    let message = format!("no data yet; an empty result does not count until {until}");
    Measurement { phase: AnalysisPhase::Pending, message, ..found }
}

/// Whether there is no value but NaN, or the verdict rests on one that is missing. Each provider and the conditions
/// say "no data" of that, as users are promised.
fn is_empty(found: &Measurement) -> bool {
    let list = found.value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    matches!(found.value.as_str(), "[]" | "null" | "NaN")
        || list.is_some_and(|values| values.split(',').all(|value| value == "NaN"))
        || found.message.contains("no data")
}
