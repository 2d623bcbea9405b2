//! One user, who keeps one Rollout moving and knows what each move must lead to.

use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use crate::{
    history::View,
    scene::{Manifest, Scene, runs_alone},
};

const HEADER_ROUTE: &str =
    "{setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: 'yes'}}]}}, ";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Deploy,
    Promote,
    PromoteFull,
    Abort,
    Retry,
    Undo,
    Scale,
}

/// Where the last move must bring the Rollout.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Goal {
    Finished,
    Paused,
    Aborted,
}

/// A move, and when it was made.
#[derive(Clone, Copy, Debug)]
pub struct Made(pub Move, pub Instant);

pub struct User {
    pub scene: Scene,
    /// The move whose goal is yet to be reached.
    pub pending: Option<Made>,
    goal: Goal,
    /// When to make the next move. While one is pending, this is an interruption.
    pub next_move: Option<Instant>,
    newest: String,
    revisions: u32,
    replicas: i64,
    scales_stable_down: bool,
    /// The step that waits for a promotion.
    pause: i64,
    rng: Rng,
}

impl User {
    /// Applies the first revision. Any 24 numbers in a row give every mix of features.
    pub fn new(scene: Scene, number: usize, rng: Rng) -> Result<Self> {
        let [hosts, scales_stable_down, header_route] = [1, 2, 4].map(|bit| number & bit != 0);
        let delay = [0, 1, 3][number % 3];
        let manifest = if hosts { Manifest::hosts() } else { Manifest::subsets() };
        let (manifest, first_step) =
            if header_route { (manifest.with_header_route(), HEADER_ROUTE) } else { (manifest, "") };
        let last_steps = if delay == 0 { ", {setWeight: 75}, {pause: {duration: 1}}" } else { "" };
        let manifest = manifest
            .spec("{replicas: 2, revisionHistoryLimit: 2}")
            .canary(&format!("{{dynamicStableScale: {scales_stable_down}, scaleDownDelaySeconds: {delay}}}"))
            .steps(&format!("[{first_step}{{setWeight: 50}}, {{pause: {{}}}}{last_steps}]"));
        // Pod metadata costs a write per pod, so only a few have it.
        let manifest = if number.is_multiple_of(5) {
            manifest
        } else {
            manifest.canary("{canaryMetadata: null, stableMetadata: null}")
        };
        scene.apply(&manifest)?;
        Ok(Self {
            scene,
            pending: Some(Made(Move::Deploy, Instant::now())),
            goal: Goal::Finished,
            next_move: None,
            newest: "v1".to_owned(),
            revisions: 1,
            replicas: 2,
            scales_stable_down,
            pause: 1 + i64::from(header_route),
            rng,
        })
    }

    /// Returns the pending move once it has reached its goal.
    pub fn look(&mut self) -> Result<Option<Made>> {
        if self.pending.is_none() || !self.has_arrived(&self.scene.view()?) {
            return Ok(None);
        }
        // A Rollout spends most of its time in mid-update.
        self.next_move = Some(self.after(if self.goal == Goal::Paused { 2000..16_000 } else { 200..2000 }));
        Ok(self.pending.take())
    }

    pub fn move_if_due(&mut self) -> Result<()> {
        if self.next_move.take_if(|at| *at <= Instant::now()).is_none() {
            return Ok(());
        }
        let now = self.scene.view()?;
        let choices = self.choices(&now);
        let chosen = choices[self.rng.usize(..choices.len())];
        let is_interruption = self.pending.is_some();
        self.make(chosen, &now)?;
        // An interruption is never interrupted, so a later move cannot hide that a Rollout is stuck.
        if !is_interruption && self.rng.u8(..4) == 0 {
            self.next_move = Some(self.after(100..3000));
        }
        Ok(())
    }

    /// Makes this move, unless the user is busy or it is no choice now. Returns whether it was made.
    pub fn oblige(&mut self, wanted: Move) -> Result<bool> {
        let now = self.scene.view()?;
        if self.pending.is_some() || !self.choices(&now).contains(&wanted) {
            return Ok(false);
        }
        self.make(wanted, &now).map(|()| true)
    }

    /// What the user waits for, and what they see.
    pub fn complaint(&self) -> Result<String> {
        let Self { pending, goal, newest, replicas, .. } = self;
        let waited = pending.map(|Made(what, at)| format!("{what:?}, {:.0?} ago,", at.elapsed()));
        let (waited, now) = (waited.unwrap_or_default(), self.scene.view()?);
        Ok(format!("{waited} should leave {newest} {goal:?} with {replicas} replicas:\n{now}"))
    }

    /// Only moves whose outcome is certain. The likelier ones are listed more than once.
    fn choices(&self, now: &View) -> &'static [Move] {
        use Move::*;
        // An abort that overtakes its revision is dropped, as it was meant for the one before.
        let is_under_way = now.is_observed() && now.newest() == Some(&self.newest);
        match (self.goal, self.pending) {
            (Goal::Paused, None) => {
                &[Promote, Promote, Promote, PromoteFull, Abort, Abort, Scale, Deploy, Undo]
            }
            (Goal::Paused, Some(_)) if is_under_way => &[Abort, Deploy, Scale],
            (Goal::Aborted, None) => &[Retry, Deploy, Scale],
            _ => &[Deploy, Deploy, Scale],
        }
    }

    fn make(&mut self, chosen: Move, now: &View) -> Result<()> {
        (self.pending, self.next_move) = (Some(Made(chosen, Instant::now())), None);
        self.goal = match chosen {
            Move::Deploy | Move::Retry => Goal::Paused,
            Move::Promote | Move::PromoteFull | Move::Undo => Goal::Finished,
            Move::Abort => Goal::Aborted,
            Move::Scale => self.goal,
        };
        match chosen {
            Move::Deploy => {
                self.revisions += 1;
                self.newest = format!("v{}", self.revisions);
                self.scene.deploy(&self.newest).map(drop)
            }
            Move::Undo => {
                self.newest = now.stable().unwrap_or_default().to_owned();
                self.scene.deploy(&self.newest).map(drop)
            }
            Move::Scale => {
                self.replicas = if self.replicas == 2 { 3 } else { 2 };
                self.scene.edit_spec(&format!("replicas: {}", self.replicas))
            }
            Move::Promote => self.scene.promote(),
            Move::PromoteFull => self.scene.promote_full(),
            Move::Abort => self.scene.abort(),
            Move::Retry => self.scene.retry(),
        }
    }

    fn has_arrived(&self, now: &View) -> bool {
        let (newest, stable) = (self.newest.as_str(), now.stable().unwrap_or_default());
        let runs = |tag, pods| now.size(tag) == pods && now.available(tag) == pods;
        let half = (self.replicas + 1) / 2;
        now.is_observed()
            && now.newest() == Some(newest)
            && match self.goal {
                Goal::Finished => now.phase() == "Healthy" && runs_alone(now, newest),
                Goal::Aborted => now.phase() == "Degraded" && runs_alone(now, stable),
                Goal::Paused => {
                    (now.step(), now.is_paused(), now.weights()) == (self.pause, true, vec![50, 50])
                        && runs(newest, half)
                        && runs(stable, if self.scales_stable_down { half } else { self.replicas })
                }
            }
    }

    fn after(&mut self, milliseconds: std::ops::Range<u64>) -> Instant {
        Instant::now() + Duration::from_millis(self.rng.u64(milliseconds))
    }
}
