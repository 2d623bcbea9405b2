//! A release as it would go, by the controller's own planners.
//!
//! The `cast` is a Rollout with what it refers to, or `stand_ins` for that. A `player` deploys it in the
//! simulator, and each `stage` that it passes becomes a row of the [`Plan`].

mod cast;
mod gather;
mod player;
mod stage;
mod stand_ins;

use jiff::SignedDuration;
use serde::Serialize;
use sluice_client::{RouteView, Strategy};
use sluice_controller::KubeEvent;
use sluice_resources::Key;

use self::player::Player;
pub use self::{
    cast::{Cast, Objects},
    player::install,
    stage::Stage,
};

/// Each abort is a run of its own, from the start.
const MOST_ABORTS: usize = 100;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    #[serde(flatten)]
    pub key: Key,
    pub strategy: Strategy,
    /// The names of its routers.
    #[serde(skip)]
    pub routers: Vec<&'static str>,
    pub replicas: u32,
    pub stages: Vec<Row>,
    /// The most pods that the ReplicaSets ask for at any one time.
    pub peak_pods: u32,
    /// The peak with `dynamicStableScale: true`, if that is lower.
    pub peak_pods_with_dynamic_stable_scale: Option<u32>,
    /// The controller's Warning events.
    #[serde(skip)]
    pub kube_events: Vec<KubeEvent>,
}

/// The state at the end of a stage.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    #[serde(skip)]
    pub stage: Stage,
    /// Counts from 1.
    pub step: Option<usize>,
    pub action: String,
    /// It ends only when a person promotes it.
    pub by_hand: bool,
    /// From the deploy, at the least.
    pub seconds: i64,
    pub old_pods: u32,
    pub new_pods: u32,
    /// The new revision's percentage of the requests.
    pub traffic: u32,
    /// The managed routes and, while it has no other traffic, the Services that select the new revision.
    pub routes: Vec<RouteView>,
    pub abort: Option<Abort>,
    /// The last move after which the stage is still under way.
    #[serde(skip)]
    last_move: usize,
}

/// What follows an abort at the end of a stage.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Abort {
    /// So many of the old revision's pods have to start again.
    pub restarted_pods: u32,
    pub traffic_back_seconds: Option<i64>,
    /// `None` if they stay.
    pub new_pods_gone_seconds: Option<i64>,
    pub peak_pods: u32,
}

impl Plan {
    /// The release alone. An error starts with the path of a field.
    pub fn outline(cast: &Cast<'_>, drain: SignedDuration) -> Result<Self, String> {
        let (mut player, rollout) = (Player::start(cast, drain)?, &cast.rollout);
        let (mut stages, mut peak_pods) = (Vec::new(), player.sizes().total());
        let (mut stage, mut promoted_after, mut paused_at) = (None, None, None);
        loop {
            let (last_move, has_moved) = (player.moves, player.advance()?);
            peak_pods = peak_pods.max(player.sizes().total());
            paused_at = player.is_paused().then(|| paused_at.unwrap_or(player.elapsed()));
            if let Some(since) = paused_at.filter(|_| !has_moved && promoted_after.is_none()) {
                promoted_after = Some(last_move);
                player.promote(since);
                continue;
            }
            if !has_moved && stage != Some(Stage::Retirement) {
                return Err(player.obstacle());
            }
            let next = player.stage().max(stage);
            if let Some(ended) = stage.filter(|_| next != stage || !has_moved) {
                let by_hand = promoted_after.take();
                stages.push(Row::of(&player, cast, ended, by_hand.is_some(), by_hand.unwrap_or(last_move)));
            }
            if !has_moved {
                break;
            }
            stage = next;
        }
        // Without a router, no pod outlasts the promotion.
        stages.dedup_by(|row, before| row.stage == Stage::Retirement && before.old_pods == 0);
        Ok(Self {
            key: rollout.metadata.key.clone(),
            strategy: Strategy::of(rollout),
            routers: rollout
                .spec
                .canary()
                .into_iter()
                .flat_map(|it| it.routers())
                .map(|it| it.info().name)
                .collect(),
            replicas: player.sizes().new,
            stages,
            peak_pods,
            peak_pods_with_dynamic_stable_scale: None,
            kube_events: player.take_warnings(),
        })
    }

    /// With the aborts, and the edit that would lower the peak.
    pub fn in_full(cast: &Cast<'_>, drain: SignedDuration) -> Result<Self, String> {
        let mut plan = Self::outline(cast, drain)?;
        for row in plan.stages.iter_mut().filter(|row| row.stage != Stage::Retirement).take(MOST_ABORTS) {
            row.abort = Some(Abort::after(row.last_move, cast, drain)?);
        }
        if cast.rollout.spec.canary().is_some_and(|it| it.has_router() && !it.dynamic_stable_scale) {
            let mut dynamic = cast.clone();
            dynamic.edit(|spec| spec["strategy"]["canary"]["dynamicStableScale"] = true.into());
            let peak = Self::outline(&dynamic, drain).ok().map(|other| other.peak_pods);
            plan.peak_pods_with_dynamic_stable_scale = peak.filter(|peak| *peak < plan.peak_pods);
        }
        Ok(plan)
    }
}

impl Row {
    fn of(player: &Player, cast: &Cast<'_>, stage: Stage, by_hand: bool, last_move: usize) -> Self {
        let (revisions, mut routes) = player.view().map(|it| (it.revisions, it.routes)).unwrap_or_default();
        let (sizes, new) = (player.sizes(), revisions.first().filter(|_| revisions.len() > 1));
        let leads_to_new =
            |route: &RouteView| route.targets.iter().all(|it| it.revision == new.map(|it| it.number));
        let traffic = new.map_or(0, |revision| revision.traffic);
        routes.retain(|it| it.managed || traffic == 0 && it.object.kind == "Service" && leads_to_new(it));
        Self {
            stage,
            step: if let Stage::Step(index) = stage { Some(index + 1) } else { None },
            action: stage.describe(&cast.rollout),
            by_hand,
            seconds: seconds(player.elapsed()),
            old_pods: sizes.old,
            new_pods: sizes.new,
            traffic,
            routes,
            abort: None,
            last_move,
        }
    }
}

impl Abort {
    fn after(moves: usize, cast: &Cast<'_>, drain: SignedDuration) -> Result<Self, String> {
        let mut player = Player::start(cast, drain)?;
        while player.moves < moves {
            if !player.advance()? {
                player.promote(player.elapsed());
            }
        }
        player.abort();
        let (start, before) = (player.clock(), player.sizes());
        let mut abort =
            Self { restarted_pods: 0, traffic_back_seconds: None, new_pods_gone_seconds: None, peak_pods: 0 };
        loop {
            let (sizes, now) = (player.sizes(), seconds(player.clock() - start));
            abort.peak_pods = abort.peak_pods.max(sizes.total());
            abort.restarted_pods = sizes.old.saturating_sub(before.old);
            abort.new_pods_gone_seconds =
                abort.new_pods_gone_seconds.or(Some(now)).filter(|_| sizes.new == 0);
            if abort.traffic_back_seconds.is_none() && player.view().is_some_and(|it| it.is_all_on_stable()) {
                abort.traffic_back_seconds = Some(now);
            }
            if !player.advance()? {
                return Ok(abort);
            }
        }
    }
}

fn seconds(duration: SignedDuration) -> i64 {
    duration.as_secs_f64().round().max(0.0) as i64
}
