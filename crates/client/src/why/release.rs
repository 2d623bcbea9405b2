//! Causes in the release itself: its spec, its analysis, an abort, a pause or a timer.

use sluice_resources::{AnalysisPhase, Phase};

use super::{Case, Cause};
use crate::{DeadlineKind, MetricView, Resource, RunView};

impl Case<'_> {
    pub(super) fn invalid_spec(&self) -> Option<Cause> {
        let message = &self.snapshot.rollout.status.condition("InvalidSpec")?.message;
        let problem = message.split_once("is invalid: ").map_or(message.as_str(), |(_, problem)| problem);
        let next = "correct the manifest; `sluice lint -f FILE` checks it before you apply it".to_owned();
        Some(self.own_cause("InvalidSpec", problem, vec![next]))
    }

    /// Of the newest revision, oldest first.
    pub(super) fn runs(&self) -> impl DoubleEndedIterator<Item = &RunView> {
        let newest = self.snapshot.rollout.status.current_pod_hash.as_deref();
        self.view
            .revisions
            .iter()
            .filter(move |it| Some(it.hash.as_str()) == newest)
            .flat_map(|it| &it.analysis)
    }

    pub(super) fn analysis(&self) -> Vec<Cause> {
        let status = &self.snapshot.rollout.status;
        if status.abort {
            // Status may have let go of the run that caused the abort, but its message names the metric.
            let said = status.condition("Progressing").map_or("", |it| it.message.as_str());
            let is_culprit =
                |run: &&RunView| run.current || !run.message.is_empty() && said.contains(&run.message);
            let culprit = self.runs().filter(|run| run.phase > AnalysisPhase::Inconclusive).rfind(is_culprit);
            return culprit.map(|run| self.run(run)).into_iter().collect();
        }
        let is_awaited = |run: &&RunView| match run.phase {
            AnalysisPhase::Successful => false,
            // It holds nothing up, so it is a cause only once it is in trouble.
            AnalysisPhase::Pending | AnalysisPhase::Running if run.purpose == "Background" => {
                run.metrics.iter().any(is_in_trouble)
            }
            _ => true,
        };
        self.runs()
            .filter(|run| run.current && self.is_updating())
            .filter(is_awaited)
            .map(|run| self.run(run))
            .collect()
    }

    fn run(&self, run: &RunView) -> Cause {
        let troubled: Vec<_> = run.metrics.iter().filter(|it| is_in_trouble(it)).collect();
        let shown = if troubled.is_empty() {
            run.metrics.iter().filter(|it| !it.phase.is_final()).collect()
        } else {
            troubled
        };
        let tallies: Vec<_> =
            shown.iter().map(|metric| format!("metric {}: {}", metric.name, metric.tally)).collect();
        let detail = if tallies.is_empty() { run.message.clone() } else { tallies.join("; ") };
        let look = match shown.iter().find_map(|metric| metric.job.as_ref()) {
            Some(job) => format!("read its Job's log: {}", self.kubectl(&format!("logs job/{job}"))),
            None => format!(
                "see the measurements: {}",
                self.kubectl(&format!("get analysisrun {} -o yaml", run.name))
            ),
        };
        let (what, next) = match run.phase {
            AnalysisPhase::Pending => {
                ("has not started", vec!["if this lasts, check that sluice-analysis runs".to_owned()])
            }
            AnalysisPhase::Running | AnalysisPhase::Successful => ("is measuring", vec![look]),
            AnalysisPhase::Inconclusive => ("is inconclusive", vec![look]),
            AnalysisPhase::Error => ("could not measure", vec![look]),
            AnalysisPhase::Failed => ("failed", vec![look]),
        };
        Cause {
            reason: format!("Analysis{}", run.phase),
            object: self.object(Resource::ANALYSIS_RUN, &run.name),
            message: format!("the analysis {what}: {detail}"),
            next,
        }
    }

    /// An abort, or a progress deadline that has passed.
    pub(super) fn stop(&self) -> Option<Cause> {
        let status = &self.snapshot.rollout.status;
        let stopped = status.condition("Progressing").filter(|it| it.status == "False");
        if status.abort && status.stable_rs != status.current_pod_hash {
            let said = stopped.map_or("an abort was requested", |it| &it.message);
            let traffic = if self.view.is_all_on_stable() {
                "stable has all traffic"
            } else {
                "traffic is not yet back on stable"
            };
            let undo = self.view.with_role("stable").map(|stable| {
                format!(
                    "or make it Healthy on stable: {}",
                    self.sluice(&format!("undo --to-revision={}", stable.number))
                )
            });
            let next =
                [format!("deploy a fix, or try again: {}", self.sluice("retry"))].into_iter().chain(undo);
            return Some(self.own_cause("Aborted", format!("{said}; {traffic}"), next.collect()));
        }
        let timed_out = stopped.filter(|it| it.reason == "ProgressDeadlineExceeded")?;
        let next = ["it goes on by itself once the pods are available".to_owned()]
            .into_iter()
            .chain(self.way_back());
        Some(self.own_cause(&timed_out.reason, &timed_out.message, next.collect()))
    }

    pub(super) fn pause(&self) -> Option<Cause> {
        let rollout = &self.snapshot.rollout;
        let end = self.view.deadlines.iter().find(|it| it.kind == DeadlineKind::PauseEnd);
        let is_held = rollout.status.condition("Waiting").is_some_and(|it| it.reason.starts_with("Analysis"));
        let until = end.map_or("a person promotes it".to_owned(), |end| format!("{:.0}", end.at));
        let (reason, message) = match rollout.status.pause_conditions.first().map(|it| it.reason.as_str()) {
            _ if rollout.spec.paused => ("ManualPause", "spec.paused is set".to_owned()),
            None => return None,
            // The pause is over, and background analysis holds the step. `Waiting` says how.
            Some("CanaryPauseStep") if end.is_some_and(|end| end.at < self.now) && is_held => return None,
            Some(reason @ "CanaryPauseStep") => {
                let step = self.view.summary.step.as_ref().map_or(0, |step| step.number);
                (reason, format!("step {step} pauses until {until}"))
            }
            Some(reason @ "BlueGreenPause") => {
                (reason, format!("the preview is ready, and waits until {until}"))
            }
            Some(reason) => (reason, "it is paused for a person to decide".to_owned()),
        };
        let go_on = format!("to go on now: {}", self.sluice("promote"));
        Some(self.own_cause(reason, message, [go_on].into_iter().chain(self.way_back()).collect()))
    }

    pub(super) fn timers(&self) -> Vec<Cause> {
        let causes = self.view.deadlines.iter().filter_map(|deadline| {
            let at = format!("{:.0}", deadline.at);
            let (reason, message, next) = match deadline.kind {
                DeadlineKind::ScaleDown => ("ScaleDownDelay", format!("{} at {at}", deadline.what), None),
                DeadlineKind::Restart if deadline.at > self.now => {
                    ("RestartScheduled", format!("the pods restart at {at}"), None)
                }
                DeadlineKind::Restart => {
                    ("Restarting", format!("pods from before {at} are being replaced"), None)
                }
                DeadlineKind::PauseEnd | DeadlineKind::Progress => return None,
            };
            Some(self.own_cause(reason, message, next.into_iter().collect()))
        });
        causes.collect()
    }

    pub(super) fn ordinary_progress(&self) -> Option<Cause> {
        let summary = &self.view.summary;
        let next = vec![format!("nothing; to follow it: {}", self.sluice("status"))];
        (summary.phase != Phase::Healthy).then(|| self.own_cause("Progressing", &summary.message, next))
    }
}

fn is_in_trouble(metric: &MetricView) -> bool {
    !metric.dry_run && (metric.phase.is_bad() || metric.last_phase.is_some_and(AnalysisPhase::is_bad))
}
