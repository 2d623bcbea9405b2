//! What a seed stands for.

use std::fmt;

use fastrand::Rng;
use serde_json::{Value, json};
use sluice_protocol::Role;
use sluice_resources::Kind;

/// Whether a drawn scenario has faults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weather {
    Calm,
    Faulty,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    /// Also seeds latencies, and whatever is left to chance while it plays.
    pub seed: u64,
    pub spec: Spec,
    pub routing: Routing,
    /// How the pods of `v0`, `v1` and so on behave.
    pub images: Vec<Image>,
    /// The most seconds that a service's clock is off.
    pub skew: i64,
    /// The orchestrator keeps its journal and publishes events. That doubles the work, so only some runs do.
    pub announces: bool,
    /// By the millisecond at which each happens.
    pub incidents: Vec<(i64, Incident)>,
}

/// The Rollout, as the user has written it.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub version: usize,
    pub replicas: u32,
    pub steps: Vec<Value>,
    /// Further fields of `spec.strategy.canary`.
    pub strategy: serde_json::Map<String, Value>,
    /// Further fields of `spec`.
    pub options: serde_json::Map<String, Value>,
    pub uses_workload_ref: bool,
    pub names_second_service: bool,
    /// Starts the names of the managed routes.
    pub route_prefix: u8,
}

/// The routing objects, as the user has written them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Routing {
    pub by_subset: bool,
    pub foreign_weight: u32,
    /// The user has routes of their own to both sides.
    pub own_routes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Image {
    /// Its pods take up to so many seconds to be available.
    Starts(i64),
    Broken,
}

#[derive(Clone, Debug)]
pub enum Incident {
    Act(Act),
    Fault(Fault),
}

#[derive(Clone, Debug)]
pub enum Act {
    Deploy(usize),
    Scale(u32),
    Pause,
    Promote,
    PromoteFull,
    Abort,
    Retry,
    EditSteps(Vec<Value>),
    ToggleDynamic,
    RenameRoutes,
    ToggleSecondService,
    /// A field that does not exist, for so many seconds.
    Mistype(i64),
    HandsOff(Kind, i64),
    SetDeadline(i64),
    Delete,
    Recreate,
}

/// Durations are in seconds.
#[derive(Clone, Debug)]
pub enum Fault {
    Crash {
        role: Role,
        down: i64,
    },
    CrashAfterWrite {
        role: Role,
        nth: u32,
        down: i64,
    },
    /// The leader stands still, is replaced, and then runs beside its successor.
    TwoLeaders {
        role: Role,
        frozen: i64,
        overlap: i64,
    },
    /// The next term's epoch is below the last one's.
    LeaseLost(Role),
    BusDown(i64),
    /// Messages are late, lost, repeated and reordered.
    BadBus(i64),
    Partition(Role, i64),
    ApiDown(i64),
    /// Writes conflict, or time out and may land later.
    BadApi(i64),
    StaleCache {
        role: Role,
        kind: Option<Kind>,
        lasts: i64,
    },
    PodsDie {
        version: usize,
        percent: u32,
    },
    /// An image's pods all die, and new ones do not start.
    ImageBreaks(usize),
    /// A GitOps sync. One that replaces the object takes our annotations too.
    Reset {
        kind: Kind,
        replaces: bool,
    },
    /// One of the annotations on one object of the kind is blanked, garbled or removed.
    Damage(Kind),
}

const VERSIONS: usize = 4;
const ROUTING_KINDS: [Kind; 3] = [Kind::VirtualService, Kind::DestinationRule, Kind::Service];

/// The draws, by name.
pub struct Dice<'a>(pub &'a mut Rng);

impl Dice<'_> {
    pub fn chance(&mut self, percent: u32) -> bool {
        self.0.u32(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    /// Small counts have most of the corner cases.
    fn replicas(&mut self) -> u32 {
        match self.0.u32(..20) {
            0 => 0,
            1..=12 => self.0.u32(1..=5),
            13..=17 => self.0.u32(6..=30),
            _ => self.0.u32(31..=300),
        }
    }

    fn steps(&mut self) -> Vec<Value> {
        (0..self.0.u32(..=6)).map(|_| self.step()).collect()
    }

    fn step(&mut self) -> Value {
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

    fn fields(&mut self, choices: &[(&str, u32, Value)]) -> serde_json::Map<String, Value> {
        let chosen = choices.iter().filter_map(|(field, percent, values)| {
            let value = self.pick(values.as_array()?);
            self.chance(*percent).then(|| ((*field).to_owned(), value))
        });
        chosen.collect()
    }

    fn spec(&mut self) -> Spec {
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

    fn act(&mut self) -> Act {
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
            37 => Act::HandsOff(
                self.pick(&[Kind::VirtualService, Kind::DestinationRule, Kind::ReplicaSet]),
                self.seconds(),
            ),
            38 => Act::SetDeadline(self.seconds()),
            _ => self.pick(&[Act::Delete, Act::Recreate, Act::Recreate]),
        }
    }

    fn seconds(&mut self) -> i64 {
        self.pick(&[1, 3, 8, 20, 45])
    }

    fn fault(&mut self) -> Fault {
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
                let kind = self.pick(&[
                    None,
                    Some(Kind::Rollout),
                    Some(Kind::ReplicaSet),
                    Some(Kind::VirtualService),
                ]);
                Fault::StaleCache { role, kind, lasts }
            }
            17 => Fault::PodsDie { version, percent: self.pick(&[10, 50, 100]) },
            18 => Fault::ImageBreaks(version),
            19 => Fault::Reset { kind: self.pick(&ROUTING_KINDS), replaces: self.chance(50) },
            20 => Fault::Damage(Kind::ReplicaSet),
            _ => Fault::Damage(self.pick(&ROUTING_KINDS)),
        }
    }

    /// From the middle of a handoff to well after a release.
    fn gap(&mut self) -> i64 {
        let longest = self.pick(&[60, 2_000, 20_000, 20_000, 90_000]);
        self.0.i64(0..=longest)
    }
}

impl Scenario {
    pub fn draw(seed: u64, weather: Weather) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut dice = Dice(&mut rng);
        let spec = dice.spec();
        let foreign_weight = dice.pick(&[0, 0, 0, 10, 35]);
        let routing = Routing { by_subset: dice.chance(60), foreign_weight, own_routes: dice.chance(25) };
        let images = [
            Image::Starts(1),
            Image::Starts(1),
            Image::Starts(4),
            Image::Starts(8),
            Image::Starts(40),
            Image::Broken,
        ];
        let images = (0..VERSIONS).map(|_| dice.pick(&images)).collect();

        let mut at = dice.pick(&[300, 30_000, 30_000, 60_000]);
        let mut incidents = vec![(at, Incident::Act(Act::Deploy(1)))];
        for _ in 0..dice.0.u32(..=7) {
            at += dice.gap();
            incidents.push((at, Incident::Act(dice.act())));
        }
        let mut skew = 0;
        if weather == Weather::Faulty {
            skew = dice.pick(&[0, 0, 0, 2]);
            // A fault does most harm close to an act.
            for _ in 0..dice.0.u32(1..=5) {
                let (near, _) = dice.pick(&incidents);
                let at = (near + dice.gap() - dice.pick(&[0, 0, 1_000, 5_000])).max(0);
                incidents.push((at, Incident::Fault(dice.fault())));
            }
            incidents.sort_by_key(|(at, _)| *at);
        }
        Self { seed, spec, routing, images, skew, announces: dice.chance(20), incidents }
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { spec, routing, images, skew, announces, .. } = self;
        writeln!(f, "  replicas: {}, {}, {}", spec.replicas, json!(spec.options), json!(spec.strategy))?;
        writeln!(f, "  steps: {}", json!(spec.steps))?;
        writeln!(
            f,
            "  workloadRef: {}, second VirtualService: {}",
            spec.uses_workload_ref, spec.names_second_service
        )?;
        writeln!(f, "  {routing:?}, images {images:?}, clocks off by up to {skew} s, events: {announces}")?;
        self.incidents.iter().try_for_each(|(at, incident)| {
            let at = crate::world::time(*at).strftime("%T%.3f");
            match incident {
                Incident::Act(Act::EditSteps(steps)) => writeln!(f, "  {at} EditSteps {}", json!(steps)),
                Incident::Act(act) => writeln!(f, "  {at} {act:?}"),
                Incident::Fault(fault) => writeln!(f, "  {at} {fault:?}"),
            }
        })
    }
}
