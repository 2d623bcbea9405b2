//! The report of `migrate check`.

use serde_json::json;

use crate::{
    migrate::{Report, Verdict},
    terminal::{Line, Tone},
};

pub fn migration(report: &Report) -> Vec<Line> {
    let (argo, mut lines) = (&report.argo, Vec::new());
    if !argo.problems.is_empty() || !argo.notes.is_empty() {
        lines.push(Line::toned(Tone::Strong, "Argo's installation"));
        lines.extend(argo.problems.iter().map(|problem| item(Tone::Bad, "problem", problem)));
        lines.extend(argo.notes.iter().map(|note| item(Tone::Warning, "note", note)));
        lines.push(Line::default());
    }
    report.rollouts.iter().for_each(|verdict| rollout(verdict, &mut lines));

    let (all, ready) =
        (report.rollouts.len(), report.rollouts.iter().filter(|it| it.problems.is_empty()).count());
    let rest = if argo.problems.is_empty() { "" } else { " Argo's installation has problems." };
    let tone = if report.ready { Tone::Good } else { Tone::Bad };
    lines.push(Line::toned(tone, format_args!("{ready} of {all} Rollouts can move.{rest}")));
    lines
}

fn rollout(verdict: &Verdict, lines: &mut Vec<Line>) {
    let (tone, standing) = match (verdict.problems.is_empty(), verdict.supported) {
        (true, _) => (Tone::Good, "can move"),
        (_, true) => (Tone::Bad, "supported, with problems"),
        _ => (Tone::Bad, "cannot move"),
    };
    lines.push(Line::toned(Tone::Strong, format_args!("Rollout {}: ", verdict.key)).and(tone, standing));
    lines.extend(verdict.problems.iter().map(|problem| item(Tone::Bad, "problem", problem)));
    lines.extend(verdict.differences.iter().map(|it| item(Tone::Warning, "differs", it.message)));
    for write in &verdict.writes {
        let what = format!("+{}s {} {}: {}", write.after_seconds, write.kind, write.key, write.purpose);
        lines.push(item(Tone::Plain, "writes", &what));
        lines
            .extend(write.edits.iter().map(|edit| Line::toned(Tone::Faint, format_args!("{:13}{edit}", ""))));
    }
    if !verdict.ignore_differences.is_empty() {
        lines.push(item(
            Tone::Plain,
            "Argo CD",
            "needs the sync option ApplyOutOfSyncOnly=true, no RespectIgnoreDifferences, and this in the Application's spec:",
        ));
        let yaml = serde_saphyr::to_string(&json!({"ignoreDifferences": verdict.ignore_differences}));
        lines.extend(yaml.unwrap_or_default().lines().map(|line| Line::from(format!("{:13}{line}", ""))));
    }
    lines.push(Line::default());
}

fn item(tone: Tone, label: &str, text: &str) -> Line {
    Line::toned(tone, format_args!("  {label:9}")).plain(text)
}
