//! Explanations, events and what was done.

use sluice_client::{HoldReport, Why};
use sluice_protocol::events::Event;

use super::state_and_headline;
use crate::terminal::{Line, Tone, table};

pub fn why(why: &Why) -> Vec<Line> {
    let title = Line::toned(Tone::Strong, format_args!("Rollout {}: ", why.summary.key));
    let mut lines = vec![title.join(state_and_headline(&why.summary))];
    if why.causes.is_empty() {
        lines.push(Line::from("It is waiting for nothing."));
    }
    lines.extend(causes(why));
    lines
}

pub fn causes(why: &Why) -> Vec<Line> {
    let mut lines = Vec::new();
    for cause in &why.causes {
        let title = format!("{}: ", cause.object);
        lines.extend([Line::default(), Line::toned(Tone::Strong, title).plain(&cause.message)]);
        lines.extend(cause.next.iter().map(|next| Line::toned(Tone::Faint, "  next: ").plain(next)));
    }
    lines.extend(gaps(&why.gaps));
    lines
}

pub(super) fn gaps(gaps: &[String]) -> impl Iterator<Item = Line> {
    let gaps = gaps.iter().map(|gap| Line::toned(Tone::Warning, "not seen: ").plain(gap));
    (gaps.len() > 0).then(Line::default).into_iter().chain(gaps)
}

pub fn by_hand(steps: &[(String, String)]) -> Vec<Line> {
    let steps = steps.iter().flat_map(|(command, purpose)| {
        [Line::toned(Tone::Faint, format_args!("  # {purpose}")), Line::from("  ").plain(command)]
    });
    [Line::default(), Line::toned(Tone::Strong, "To move the traffic by hand:")]
        .into_iter()
        .chain(steps)
        .collect()
}

pub fn holds(report: &HoldReport) -> Vec<Line> {
    let rows = report.objects.iter().map(|it| {
        let others: Vec<_> = it.shared_with.iter().map(ToString::to_string).collect();
        let state = match (it.held, others.is_empty()) {
            (false, _) => Line::from("released"),
            (true, true) => Line::from("held"),
            (true, false) => {
                Line::from("held").and(Tone::Warning, format_args!(", also for {}", others.join(", ")))
            }
        };
        vec![Line::from(it.object.to_string()), state]
    });
    table(&[], rows)
}

pub fn event(event: &Event) -> Vec<Line> {
    let (data, kind) = (&event.data, event.event_type.rsplit('.').next().unwrap_or_default());
    let tone = match kind {
        "promoted" | "analysis-successful" => Tone::Good,
        "aborted" | "degraded" | "invalid-spec" | "analysis-failed" | "analysis-error" => Tone::Bad,
        "waiting" | "paused" | "analysis-inconclusive" => Tone::Warning,
        _ => Tone::Plain,
    };
    let start =
        || Line::toned(Tone::Faint, format_args!("{:.0}  ", event.time)).plain(event.rollout()).plain("  ");
    let lost = (data.gap > 0)
        .then(|| start().and(Tone::Warning, format_args!("({} lost here)", super::count(data.gap, "event"))));
    lost.into_iter().chain([start().and(tone, format_args!("{kind:<21}  ")).plain(&data.message)]).collect()
}
