//! One pod's state, in the word that kubectl would give it.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use sluice_resources::Meta;

/// A container that waits for one of these reasons is starting normally.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodView {
    pub name: String,
    /// Such as `Running`, `NotReady`, `Unschedulable` or `ImagePullBackOff`.
    pub state: String,
    pub ready: bool,
    /// It is stuck, and not merely starting or ending.
    pub failing: bool,
    pub restarts: u64,
    pub created: Timestamp,
    /// The container that `state` is about, and its image.
    pub container: Option<String>,
    pub image: Option<String>,
    /// The kubelet's or the scheduler's words.
    pub message: Option<String>,
}

/// Why a pod is not ready. The names are also the reasons that `why` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PodTrouble {
    Crash,
    ImagePull,
    NotReady,
    PodFailing,
    PodStarting,
    Unschedulable,
}

impl PodView {
    pub(crate) fn trouble(&self) -> PodTrouble {
        match self.state.as_str() {
            "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
                PodTrouble::ImagePull
            }
            "CrashLoopBackOff" | "Error" | "OOMKilled" => PodTrouble::Crash,
            "Unschedulable" => PodTrouble::Unschedulable,
            "NotReady" => PodTrouble::NotReady,
            _ if self.failing => PodTrouble::PodFailing,
            _ => PodTrouble::PodStarting,
        }
    }

    pub(super) fn of((meta, json): (&Meta, &Value)) -> Self {
        let status = &json["status"];
        let items = |field: &str| status[field].as_array().into_iter().flatten();
        let containers = || items("initContainerStatuses").chain(items("containerStatuses"));
        let condition =
            |kind: &str| items("conditions").find(|it| it["type"] == kind).unwrap_or(&Value::Null);
        let (is_ending, scheduled) = (meta.deletion_timestamp.is_some(), condition("PodScheduled"));
        let ready = condition("Ready")["status"] == "True" && !is_ending;
        let stuck = containers().find_map(|it| Some((it, fault(it)?))).filter(|_| !is_ending);

        let (state, failing, message) = if is_ending {
            ("Terminating", false, None)
        } else if let Some((container, (reason, detail))) = stuck {
            (reason, true, last_exit(container).or_else(|| text(&detail["message"])))
        } else if scheduled["status"] == "False" {
            (scheduled["reason"].as_str().unwrap_or("Unschedulable"), true, text(&scheduled["message"]))
        } else {
            match status["phase"].as_str().unwrap_or("Pending") {
                "Running" if !ready => ("NotReady", false, text(&condition("Ready")["message"])),
                "Failed" => (status["reason"].as_str().unwrap_or("Failed"), true, text(&status["message"])),
                phase => (phase, false, None),
            }
        };
        Self {
            name: meta.key.name.to_string(),
            state: state.to_owned(),
            ready,
            failing,
            restarts: containers().filter_map(|it| it["restartCount"].as_u64()).fold(0, u64::saturating_add),
            created: meta.creation_timestamp,
            container: stuck.and_then(|(container, _)| text(&container["name"])),
            image: stuck.and_then(|(container, _)| text(&container["image"])),
            message,
        }
    }
}

/// The reason for which a container does not run, and the state that gives it.
fn fault(container: &Value) -> Option<(&str, &Value)> {
    let (waiting, ended) = (&container["state"]["waiting"], &container["state"]["terminated"]);
    match (waiting["reason"].as_str(), ended["exitCode"].as_i64()) {
        (Some(reason), _) if !STARTING.contains(&reason) => Some((reason, waiting)),
        (_, Some(code)) if code != 0 => Some((ended["reason"].as_str().unwrap_or("Error"), ended)),
        _ => None,
    }
}

/// How a crashing container last ended, which says more than the kubelet's message about backing off.
fn last_exit(container: &Value) -> Option<String> {
    let ended = &container["lastState"]["terminated"];
    let (code, reason) = (ended["exitCode"].as_i64()?, ended["reason"].as_str().unwrap_or("Error"));
    let is_looping = container["state"]["waiting"]["reason"] == "CrashLoopBackOff";
    is_looping.then(|| format!("it last ended with code {code} ({reason})"))
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}
