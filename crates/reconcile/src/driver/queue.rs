//! Which parent gets the next pass.

use std::collections::{BTreeSet, HashMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use sluice_controller::earliest;
use sluice_resources::Id;

/// How many requests younger than `NEW_FOR` may be under way. More would only queue in a busy API server, where they
/// would delay an abort.
const NEW_AT_ONCE: usize = 4;
/// After this long a request no longer counts against `NEW_AT_ONCE`. It is probably waiting for something else, such as
/// a webhook.
const NEW_FOR: SignedDuration = SignedDuration::from_millis(250);
/// How many parents may have a request under way.
const CONCURRENCY: usize = 32;
/// Extra places for urgent requests, so that slow routine requests cannot block them.
const URGENT_RESERVE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// An abort, the failed run that will cause one, or a scale-down deadline.
    Urgent,
    Normal,
}

/// First come, first served within a lane. A parent waits in one lane, once.
#[derive(Default)]
pub struct Queue {
    urgent: VecDeque<Id>,
    normal: VecDeque<Id>,
    waiting: HashMap<Id, Lane>,
    /// The parents with a request under way. The value is when the request stops counting as new, or `None` if it
    /// already has.
    busy: HashMap<Id, Option<Timestamp>>,
    timers: BTreeSet<(Timestamp, Id)>,
    timer_of: HashMap<Id, Timestamp>,
}

impl Queue {
    /// Does nothing for a parent with a request under way, because it gets a pass when that request ends.
    pub fn push(&mut self, parent: Id, lane: Lane) {
        match (self.waiting.get(&parent), lane) {
            (None, _) if !self.busy.contains_key(&parent) => {}
            (Some(Lane::Normal), Lane::Urgent) => self.normal.retain(|other| *other != parent),
            _ => return,
        }
        self.waiting.insert(parent.clone(), lane);
        match lane {
            Lane::Urgent => self.urgent.push_back(parent),
            Lane::Normal => self.normal.push_back(parent),
        }
    }

    pub fn pop(&mut self) -> Option<Id> {
        let parent = match self.open_lane()? {
            Lane::Urgent => self.urgent.pop_front(),
            Lane::Normal => self.normal.pop_front(),
        }?;
        self.waiting.remove(&parent);
        Some(parent)
    }

    pub fn can_pop(&self) -> bool {
        self.open_lane().is_some()
    }

    pub fn depth(&self) -> usize {
        self.waiting.len()
    }

    pub fn request_started(&mut self, parent: Id, now: Timestamp) {
        self.busy.insert(parent, Some(now + NEW_FOR));
    }

    pub fn request_ended(&mut self, parent: &Id) {
        self.busy.remove(parent);
    }

    pub fn set_timer(&mut self, parent: &Id, at: Option<Timestamp>) {
        if let Some(old) = self.timer_of.remove(parent) {
            self.timers.remove(&(old, parent.clone()));
        }
        if let Some(at) = at {
            self.timer_of.insert(parent.clone(), at);
            self.timers.insert((at, parent.clone()));
        }
    }

    pub fn next_timer(&self) -> Option<Timestamp> {
        let makes_way = self.busy.values().flatten().min().filter(|_| !self.normal.is_empty());
        earliest([self.timers.first().map(|(at, _)| *at), makes_way.copied()])
    }

    pub fn age_requests(&mut self, now: Timestamp) {
        self.busy.values_mut().for_each(|new_until| *new_until = new_until.filter(|until| now < *until));
    }

    /// Clears one timer that has run out, and returns its parent.
    pub fn take_due(&mut self, now: Timestamp) -> Option<Id> {
        let (_, parent) = self.timers.first().filter(|(at, _)| *at <= now)?.clone();
        self.set_timer(&parent, None);
        Some(parent)
    }

    fn open_lane(&self) -> Option<Lane> {
        if !self.urgent.is_empty() && self.busy.len() < CONCURRENCY + URGENT_RESERVE {
            return Some(Lane::Urgent);
        }
        let has_room = self.busy.len() < CONCURRENCY && self.busy.values().flatten().count() < NEW_AT_ONCE;
        (!self.normal.is_empty() && has_room).then_some(Lane::Normal)
    }
}

#[cfg(test)]
mod tests {
    use sluice_resources::{Key, Kind};

    use super::*;

    fn key(name: &str) -> Id {
        (Kind::Rollout, Key::new("shop", name))
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn drain(queue: &mut Queue) -> Vec<String> {
        std::iter::from_fn(|| queue.pop()).map(|(_, key)| key.name.to_string()).collect()
    }

    #[test]
    fn parents_take_turns_once_each_and_aborts_go_first() {
        let mut queue = Queue::default();
        for name in ["a", "b", "a", "c"] {
            queue.push(key(name), Lane::Normal);
        }
        queue.push(key("c"), Lane::Urgent);
        queue.push(key("c"), Lane::Normal);
        assert_eq!(queue.depth(), 3);
        assert_eq!(drain(&mut queue), ["c", "a", "b"]);
    }

    #[test]
    fn a_parent_gets_no_pass_while_its_request_is_under_way() {
        let mut queue = Queue::default();
        queue.request_started(key("a"), at(0));
        queue.push(key("a"), Lane::Urgent);
        assert_eq!(queue.pop(), None);
        queue.request_ended(&key("a"));
        queue.push(key("a"), Lane::Normal);
        assert_eq!(drain(&mut queue), ["a"]);
    }

    #[test]
    fn parents_of_two_kinds_with_one_name_do_not_wait_for_each_other() {
        let (mut queue, other) = (Queue::default(), (Kind::AnalysisRun, key("a").1));
        queue.request_started(key("a"), at(0));
        queue.push(other.clone(), Lane::Normal);
        assert_eq!(queue.pop(), Some(other));
    }

    #[test]
    fn only_an_abort_gets_past_the_concurrency_limit() {
        let mut queue = Queue::default();
        (0..CONCURRENCY).for_each(|n| queue.request_started(key(&n.to_string()), at(0)));
        queue.age_requests(at(1));
        queue.push(key("normal"), Lane::Normal);
        queue.push(key("abort"), Lane::Urgent);
        assert_eq!(drain(&mut queue), ["abort"]);
        queue.request_ended(&key("0"));
        assert_eq!(drain(&mut queue), ["normal"]);
    }

    #[test]
    fn a_few_new_requests_hold_back_all_but_an_abort_until_they_end_or_grow_old() {
        let mut queue = Queue::default();
        (0..NEW_AT_ONCE).for_each(|n| queue.request_started(key(&n.to_string()), at(0)));
        assert_eq!(queue.next_timer(), None, "nobody waits");
        queue.push(key("normal"), Lane::Normal);
        queue.push(key("abort"), Lane::Urgent);
        queue.age_requests(at(0));
        assert_eq!(
            (drain(&mut queue), queue.next_timer()),
            (vec!["abort".to_owned()], Some(at(0) + NEW_FOR))
        );
        queue.age_requests(at(0) + NEW_FOR);
        assert_eq!((queue.next_timer(), drain(&mut queue)), (None, vec!["normal".to_owned()]));
    }

    #[test]
    fn a_timer_replaces_the_last_and_never_fires_early() {
        let mut queue = Queue::default();
        queue.set_timer(&key("a"), Some(at(1)));
        queue.set_timer(&key("a"), Some(at(5)));
        queue.set_timer(&key("b"), Some(at(2)));
        queue.set_timer(&key("b"), None);
        assert_eq!(queue.take_due(at(4)), None);
        assert_eq!(queue.take_due(at(5)), Some(key("a")));
        assert_eq!(queue.next_timer(), None);
    }
}
