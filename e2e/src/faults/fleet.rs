//! The Rollouts that faults are dealt to, each in a namespace of its own.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Result, bail};
use fastrand::Rng;

use super::user::{Made, Move, User};
use crate::{background::lock, cluster::Cluster, scene::Scene, wait};

const ROLLOUTS: usize = 20;

/// With this many moves pending, users start no more. It bounds the load, and the rush after a fault.
const AT_ONCE: usize = 6;

/// The same during a calm, which ends the sooner the less there is to compete with.
const AT_ONCE_IN_CALM: usize = 3;

/// How many stuck Rollouts a failure shows in full.
pub const SHOWN: usize = 3;

pub struct Fleet {
    pub scenes: Vec<Scene>,
    users: Mutex<Vec<User>>,
    /// The moves that have reached their goal.
    arrived: Mutex<Vec<Made>>,
}

impl Fleet {
    pub fn launch(cluster: &Arc<Cluster>, rng: &mut Rng) -> Result<Self> {
        let user =
            |number| User::new(Scene::new(cluster, &format!("team-{number}"), None)?, number, rng.fork());
        let users = (0..ROLLOUTS).map(user).collect::<Result<Vec<_>>>()?;
        let scenes = users.iter().map(|user| user.scene.clone()).collect();
        Ok(Self { scenes, users: users.into(), arrived: Mutex::default() })
    }

    /// Brings every Rollout to the pause in its first update.
    pub fn warm_up(&self) -> Result<()> {
        self.finish()?;
        for user in lock(&self.users).iter_mut() {
            user.oblige(Move::Deploy)?;
        }
        self.finish()
    }

    /// Gives each user a turn.
    pub fn play(&self) -> Result<()> {
        self.look()?;
        self.make_moves(AT_ONCE)
    }

    fn make_moves(&self, at_once: usize) -> Result<()> {
        let mut users = lock(&self.users);
        // Whoever has waited longest goes first.
        users.sort_by_key(|user| user.next_move);
        for index in 0..users.len() {
            let pending = users.iter().filter(|user| user.pending.is_some()).count();
            if pending < at_once || users[index].pending.is_some() {
                users[index].move_if_due()?;
            }
        }
        Ok(())
    }

    /// Has the first user who can make this move do so. Returns whether there was one.
    pub fn ask_for(&self, wanted: Move) -> Result<bool> {
        lock(&self.users).iter_mut().try_fold(false, |made, user| Ok(made || user.oblige(wanted)?))
    }

    fn look(&self) -> Result<()> {
        for user in lock(&self.users).iter_mut() {
            lock(&self.arrived).extend(user.look()?);
        }
        Ok(())
    }

    /// No user looks or moves until `work` is done.
    pub fn hold<T>(&self, work: impl FnOnce() -> T) -> T {
        let _users = lock(&self.users);
        work()
    }

    /// Plays on, at least until `not_before`, until each move that is pending now has reached its goal.
    pub fn resume(&self, not_before: Instant) -> Result<()> {
        let start = Instant::now();
        // A move that interrupts another takes over its goal, so the wait is for an arrival, not a move.
        let mut late: Vec<_> = self.pending_since(start).iter().map(|scene| scene.rollout.clone()).collect();
        self.unless_stuck(|| {
            self.look()?;
            let pending = self.pending_since(Instant::now());
            late.retain(|rollout| pending.iter().any(|scene| scene.rollout == *rollout));
            self.make_moves(AT_ONCE_IN_CALM)?;
            Ok(late.is_empty() && Instant::now() >= not_before)
        })
    }

    /// Makes no more moves, and waits for the last ones to reach their goal.
    pub fn finish(&self) -> Result<()> {
        self.unless_stuck(|| {
            self.look()?;
            Ok(self.pending_since(Instant::now()).is_empty())
        })
    }

    fn unless_stuck(&self, done: impl FnMut() -> Result<bool>) -> Result<()> {
        match wait::until("every Rollout to do as it was told", done) {
            Ok(()) => Ok(()),
            Err(error) => bail!("{error:#}\n{}", self.complaints()?),
        }
    }

    /// Of the users who have waited longest.
    fn complaints(&self) -> Result<String> {
        let users = lock(&self.users);
        let mut waiting: Vec<_> = users.iter().filter_map(|user| Some((user.pending?.1, user))).collect();
        waiting.sort_by_key(|(since, _)| *since);
        let complaints = waiting.iter().take(SHOWN).map(|(_, user)| user.complaint());
        Ok(complaints.collect::<Result<Vec<_>>>()?.join("\n"))
    }

    /// The Rollouts with work pending from a move made by `time`.
    pub fn pending_since(&self, time: Instant) -> Vec<Scene> {
        let users = lock(&self.users);
        let pending = users.iter().filter(|user| user.pending.is_some_and(|Made(_, at)| at <= time));
        pending.map(|user| user.scene.clone()).collect()
    }

    /// How many moves of these kinds were made after `time` and have reached their goal.
    pub fn arrivals(&self, kinds: &[Move], time: Instant) -> usize {
        lock(&self.arrived).iter().filter(|Made(kind, at)| kinds.contains(kind) && *at > time).count()
    }
}
