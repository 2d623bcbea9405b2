//! The built-in messages, as plain text: what happened, why, and where to look.

use sluice_client::TraceUrl;
use sluice_protocol::events::{AnalysisRef, Event, EventData, EventKind};
use sluice_resources::is_trace_id;

pub struct Message {
    pub symbol: &'static str,
    pub title: String,
    pub why: String,
    /// The facts around it, on one line.
    pub details: String,
    pub trace_url: Option<String>,
}

impl Message {
    pub fn new(kind: EventKind, event: &Event, traces: &TraceUrl) -> Self {
        let data = &event.data;
        let (symbol, what) = what_happened(kind, data);
        let place = if data.cluster.is_empty() { String::new() } else { format!(" in {}", data.cluster) };
        let trace = data.trace_id.as_deref().filter(|id| is_trace_id(id));
        let trace_url = trace.and_then(|id| traces.to(id));
        let details = [
            (data.revision > 0).then(|| format!("Revision {}", data.revision)),
            data.details.step.as_ref().map(|step| format!("Step {} of {}", step.number, step.of)),
            data.details.weights.map(|split| format!("Canary {}%, stable {}%", split.canary, split.stable)),
            data.details.analysis.as_ref().and_then(readings),
            (data.gap > 0).then(|| format!("Earlier events lost: {}", data.gap)),
            trace.filter(|_| trace_url.is_none()).map(|id| format!("Trace {id}")),
            (!data.images.is_empty()).then(|| data.images.join(", ")),
        ];
        Self {
            symbol,
            title: format!("Rollout {}{place} {what}", event.rollout()),
            why: match (data.cause.trim(), data.message.trim()) {
                ("", only) | (only, "") => only.to_owned(),
                (cause, message) => format!("{cause}: {message}"),
            },
            details: details.into_iter().flatten().collect::<Vec<_>>().join(" · "),
            trace_url,
        }
    }
}

/// Such as `error-rate 0.12 (Failed), smoke (Successful)`.
fn readings(analysis: &AnalysisRef) -> Option<String> {
    let readings = analysis.metrics.iter().map(|metric| {
        let value = metric.value.as_ref().map(|value| format!(" {value}")).unwrap_or_default();
        format!("{}{value} ({}{})", metric.name, metric.phase, if metric.dry_run { ", dry run" } else { "" })
    });
    Some(readings.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

fn what_happened(kind: EventKind, data: &EventData) -> (&'static str, String) {
    let (revision, details) = (data.revision, &data.details);
    let route = details.route.as_ref().map_or("a route".to_owned(), |name| format!("the route {name}"));
    let pods = details.replica_set.as_deref().unwrap_or("a ReplicaSet");
    match kind {
        EventKind::RevisionStarted => ("🚀", format!("started revision {revision}")),
        EventKind::StepCompleted => match &details.step {
            Some(step) => {
                ("👣", format!("completed step {} of {} ({})", step.number, step.of, step.description))
            }
            None => ("👣", "completed a step".to_owned()),
        },
        EventKind::WeightChanged => match details.weights {
            Some(split) => ("🔀", format!("sends {}% of traffic to the canary", split.canary)),
            None => ("🔀", "shifted traffic".to_owned()),
        },
        EventKind::RouteAdded => ("🔀", format!("added {route}")),
        EventKind::RouteRemoved => ("🔀", format!("removed {route}")),
        EventKind::Paused => ("⏸️", "is paused".to_owned()),
        EventKind::Resumed => ("▶️", "has resumed".to_owned()),
        EventKind::Promoted => ("✅", format!("promoted revision {revision}")),
        EventKind::Aborted => ("🛑", format!("aborted revision {revision}")),
        EventKind::RolledBack => ("⏪", "is rolling back".to_owned()),
        EventKind::Degraded => ("🔥", "is degraded".to_owned()),
        EventKind::Waiting => ("⏳", "is waiting".to_owned()),
        EventKind::InvalidSpec => ("⚠️", "has an invalid spec".to_owned()),
        EventKind::ScaleDownScheduled => {
            let when = details.deadline.map(|at| format!(" at {at:.0}")).unwrap_or_default();
            ("⏲️", format!("will scale down {pods}{when}"))
        }
        EventKind::ScaleDownDone => ("🧹", format!("scaled down {pods}")),
        EventKind::AnalysisRunning => ("🔬", format!("is analysing revision {revision}")),
        EventKind::AnalysisSuccessful => ("👍", format!("passed an analysis of revision {revision}")),
        EventKind::AnalysisInconclusive => {
            ("🤔", format!("has an inconclusive analysis of revision {revision}"))
        }
        EventKind::AnalysisFailed => ("👎", format!("failed an analysis of revision {revision}")),
        EventKind::AnalysisError => ("⚠️", format!("could not analyse revision {revision}")),
        EventKind::Deleted => ("🗑️", "was deleted".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{TRACE, event};

    #[test]
    fn without_a_pattern_the_trace_is_named_by_its_id() {
        let message = Message::new(EventKind::Aborted, &event(EventKind::Aborted), &TraceUrl::default());
        assert!(message.trace_url.is_none() && message.details.contains(TRACE), "{}", message.details);
    }

    #[test]
    fn an_analysis_shows_what_its_metrics_read() {
        let mut event = event(EventKind::AnalysisFailed);
        let metrics = serde_json::json!([
            {"name": "errors", "phase": "Failed", "value": "[0.12]", "dryRun": false},
            {"name": "smoke", "phase": "Successful", "dryRun": true},
        ]);
        event.data.details.analysis =
            serde_json::from_value(serde_json::json!({"run": "web-1", "metrics": metrics})).ok();
        let details = Message::new(EventKind::AnalysisFailed, &event, &TraceUrl::default()).details;
        assert!(details.contains("errors [0.12] (Failed), smoke (Successful, dry run)"), "{details}");
    }

    #[test]
    fn only_a_real_trace_id_goes_into_a_link() {
        let traces = "https://t.example/?q=a|b&id={traceId}".parse().unwrap();
        let mut event = event(EventKind::Aborted);
        let link = |event: &Event| Message::new(EventKind::Aborted, event, &traces).trace_url;
        assert_eq!(link(&event).unwrap(), format!("https://t.example/?q=a%7Cb&id={TRACE}"));
        event.data.trace_id = Some("x&next=elsewhere".to_owned());
        assert_eq!(link(&event), None);
    }
}
