//! The random choices that the families share.

use fastrand::Rng;
use serde_json::{Value, json};
use sluice_protocol::Role;
use sluice_resources::Kind;

use crate::{
    Act, Fault, Spec,
    routers::{SUBSETS, WEIGHTS},
};

pub(super) const VERSIONS: usize = 4;
const ROUTING_KINDS: [Kind; 3] = [WEIGHTS, SUBSETS, Kind::Service];

/// Generates the parts of a scenario from a seeded random number generator.
pub struct Generator<'a>(pub &'a mut Rng);

impl Generator<'_> {
    pub fn chance(&mut self, percent: u32) -> bool {
        self.0.u32(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    /// Small counts have most of the corner cases.
    pub(super) fn replicas(&mut self) -> u32 {
        match self.0.u32(..20) {
            0 => 0,
            1..=12 => self.0.u32(1..=5),
            13..=17 => self.0.u32(6..=30),
            _ => self.0.u32(31..=300),
        }
    }

    pub(super) fn steps(&mut self) -> Vec<Value> {
        (0..self.0.u32(..=6)).map(|_| self.step()).collect()
    }

    pub(super) fn step(&mut self) -> Value {
        let (name, any_weight) = (self.pick(&["a", "b"]), self.0.u32(..=100));
        let weight = self.pick(&[0, 1, 20, 50, 99, 100, any_weight, any_weight]);
        match self.0.u32(..20) {
            0..=6 => json!({"setWeight": weight}),
            7..=9 => json!({"pause": {}}),
            10..=11 => json!({"pause": {"duration": self.pick(&[0, 2, 40])}}),
            12 => json!({"setCanaryScale": {"weight": weight}}),
            13 => json!({"setCanaryScale": {"replicas": self.pick(&[0, 1, 3, 40])}}),
            14 => json!({"setCanaryScale": {"matchTrafficWeight": true}}),
            15..=17 => {
                let matches = json!([{"headerName": name, "headerValue": {"exact": weight.to_string()}}]);
                json!({"setHeaderRoute": {"name": name, "match": matches}})
            }
            18 => {
                json!({"setMirrorRoute": {"name": name, "percentage": 35, "match": [{"path": {"prefix": "/"}}]}})
            }
            _ => json!({"setHeaderRoute": {"name": name}}),
        }
    }

    pub(super) fn fields(&mut self, choices: &[(&str, u32, Value)]) -> serde_json::Map<String, Value> {
        let chosen = choices.iter().filter_map(|(field, percent, values)| {
            let value = self.pick(values.as_array()?);
            self.chance(*percent).then(|| ((*field).to_owned(), value))
        });
        chosen.collect()
    }

    pub(super) fn spec(&mut self) -> Spec {
        let thresholds = json!([{"type": "Percent", "value": 60}, {"type": "Pods", "value": 2}]);
        Spec {
            replicas: self.replicas(),
            steps: self.steps(),
            strategy: self.fields(&[
                ("dynamicStableScale", 50, json!([true])),
                ("maxSurge", 30, json!([0, 1, 2, "10%", "50%", "100%"])),
                ("scaleDownDelaySeconds", 40, json!([0, 5, 45])),
                ("abortScaleDownDelaySeconds", 40, json!([0, 5, 45])),
                ("scaleDownDelayRevisionLimit", 10, json!([0, 1])),
                ("minPodsPerReplicaSet", 15, json!([2, 4])),
                ("replicaProgressThreshold", 10, thresholds),
                ("canaryMetadata", 20, json!([{"labels": {"role": "canary"}}])),
                ("stableMetadata", 20, json!([{"labels": {"role": "stable"}}])),
            ]),
            options: self.fields(&[
                ("progressDeadlineSeconds", 100, json!([20, 90, 90])),
                ("progressDeadlineAbort", 30, json!([true])),
                ("revisionHistoryLimit", 30, json!([0, 1])),
                ("rollbackWindow", 20, json!([{"revisions": 1}, {"revisions": 3}])),
            ]),
            uses_workload_ref: self.chance(10),
            names_second_service: self.chance(15),
            ..Spec::default()
        }
    }

    pub(super) fn act(&mut self) -> Act {
        match self.0.u32(..40) {
            0..=11 => Act::Deploy(self.0.usize(..VERSIONS)),
            12..=16 => Act::Scale(self.replicas()),
            17..=22 => Act::Promote,
            23..=26 => Act::Abort,
            27..=28 => Act::Retry,
            29..=30 => Act::PromoteFull,
            31 => Act::Pause,
            32 => Act::EditSteps(self.steps()),
            33 => Act::ToggleDynamic,
            34 => Act::RenameRoutes,
            35 => Act::ToggleSecondService,
            36 => Act::Mistype(self.seconds()),
            37 => Act::HandsOff(self.pick(&[WEIGHTS, SUBSETS, Kind::ReplicaSet]), self.seconds()),
            38 => Act::SetDeadline(self.seconds()),
            _ => self.pick(&[Act::Delete, Act::Recreate, Act::Recreate]),
        }
    }

    pub(super) fn seconds(&mut self) -> i64 {
        self.pick(&[1, 3, 8, 20, 45])
    }

    pub(super) fn fault(&mut self) -> Fault {
        let (role, lasts, version) = (self.pick(&Role::ALL), self.seconds(), self.0.usize(..VERSIONS));
        match self.0.u32(..22) {
            0..=1 => Fault::Crash { role, down: lasts - 1 },
            2..=4 => Fault::CrashAfterWrite { role, nth: self.0.u32(1..=6), down: lasts - 1 },
            5..=6 => Fault::TwoLeaders { role, frozen: self.seconds() - 1, overlap: lasts },
            7 => Fault::LeaseLost(role),
            8 => Fault::BusDown(lasts),
            9..=10 => Fault::BadBus(lasts),
            11 => Fault::Partition(role, lasts),
            12 => Fault::ApiDown(lasts),
            13..=14 => Fault::BadApi(lasts),
            15..=16 => {
                let kind = self.pick(&[None, Some(Kind::Rollout), Some(Kind::ReplicaSet), Some(WEIGHTS)]);
                Fault::StaleCache { role, kind, lasts }
            }
            17 => Fault::PodsDie { version, percent: self.pick(&[10, 50, 100]) },
            18 => Fault::ImageBreaks(version),
            19 => Fault::Reset { kind: self.pick(&ROUTING_KINDS), replaces: self.chance(50) },
            20 => Fault::Damage(Kind::ReplicaSet),
            _ => Fault::Damage(self.pick(&ROUTING_KINDS)),
        }
    }

    /// The milliseconds between two incidents, from the middle of a handoff to well after a release.
    pub(super) fn gap(&mut self) -> i64 {
        let longest = self.pick(&[60, 2_000, 20_000, 20_000, 90_000]);
        self.0.i64(0..=longest)
    }
}
