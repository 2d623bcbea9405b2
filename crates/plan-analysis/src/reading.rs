//! Turns a provider's answer into a measurement.

use jiff::Timestamp;
use sluice_expr::{Sample, Verdict};
use sluice_protocol::{Answer, Reading, TimeRange};
use sluice_resources::{AnalysisPhase, Measurement, MetricSpec, Pairs, Provider, RangeQuery, parse_duration};

use crate::secrets::Secrets;

const WORDS_WITHHELD: &str = "its words are withheld, as they may quote a Secret in the query";
const CAUSE_WITHHELD: &str =
    "could not evaluate the conditions; the cause is withheld, as it may quote a Secret";

pub fn error(message: impl Into<String>) -> Measurement {
    Measurement { phase: AnalysisPhase::Error, message: message.into(), ..Measurement::default() }
}

pub fn range(query: &RangeQuery, now: Timestamp) -> Result<TimeRange, String> {
    let time = |field, source: &str| {
        sluice_expr::time(source, now)
            .map_err(|cause| format!("could not evaluate rangeQuery.{field}: {cause}"))
    };
    let step =
        parse_duration(query.step.trim()).ok_or("rangeQuery.step is no duration; write one such as 1m")?;
    Ok(TimeRange { start: time("start", &query.start)?, end: time("end", &query.end)?, step })
}

/// `masked` is `spec` without its Secrets.
pub fn judge(
    spec: &MetricSpec,
    masked: &MetricSpec,
    answer: Result<Answer, String>,
    secrets: &Secrets,
    now: Timestamp,
) -> Measurement {
    // A part of a Secret cannot be masked.
    let quotable =
        |words: String| if query(spec) == query(masked) { words } else { WORDS_WITHHELD.to_owned() };
    let (reading, warnings) = match answer {
        Ok(Answer::Objection { summary, words }) => return error(format!("{summary}: {}", quotable(words))),
        Ok(Answer::Reading(reading, warnings)) => (reading, warnings),
        Ok(Answer::Secrets(_) | Answer::JobPods(_)) => return error("the provider gave no reading"),
        Err(cause) => return error(cause),
    };
    let (value, sample) = match reading {
        Reading::Scalar(number) => (shown(number), Sample::from(number)),
        Reading::Series(numbers) => {
            let texts: Vec<_> = numbers.iter().copied().map(shown).collect();
            (format!("[{}]", texts.join(",")), Sample::from(numbers))
        }
        Reading::Json(json) => (json.to_string(), Sample::from(&json)),
        Reading::Text(text) => {
            let sample = Sample::from(text.as_str());
            (text, sample)
        }
    };
    // The evaluator's messages quote parts of both.
    let is_confidential = secrets.are_in(&value) || conditions(spec) != conditions(masked);
    let [success, failure] = conditions(spec).map(Some);
    let (phase, message) = match sluice_expr::judge(success, failure, &sample, now) {
        Ok(judgement) => {
            let phase = match judgement.verdict {
                Verdict::Successful => AnalysisPhase::Successful,
                Verdict::Failed => AnalysisPhase::Failed,
                Verdict::Inconclusive => AnalysisPhase::Inconclusive,
            };
            (phase, judgement.note.filter(|_| !is_confidential).unwrap_or_default())
        }
        Err(cause) if is_confidential && cause.is_no_data() => {
            (AnalysisPhase::Error, "no data returned from the metric provider".to_owned())
        }
        Err(_) if is_confidential => (AnalysisPhase::Error, CAUSE_WITHHELD.to_owned()),
        Err(cause) => (AnalysisPhase::Error, cause.to_string()),
    };
    let metadata =
        Pairs::from_iter((!warnings.is_empty()).then(|| ("warnings".into(), quotable(warnings.join("; ")))));
    Measurement { phase, message, value, metadata, ..Measurement::default() }
}

fn query(spec: &MetricSpec) -> Option<&str> {
    if let Provider::Prometheus(prometheus) = &spec.provider { Some(&prometheus.query) } else { None }
}

fn conditions(spec: &MetricSpec) -> [&str; 2] {
    [&spec.success_condition, &spec.failure_condition]
}

/// As Prometheus writes it.
fn shown(number: f64) -> String {
    match number {
        f64::INFINITY => "+Inf".to_owned(),
        f64::NEG_INFINITY => "-Inf".to_owned(),
        _ => number.to_string(),
    }
}
