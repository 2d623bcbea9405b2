//! The history of one value's versions.

use std::ops::Deref;

use jiff::Timestamp;

use crate::Writer;

pub struct Version<T> {
    pub from: Timestamp,
    pub by: Writer,
    pub value: T,
}

impl<T> Deref for Version<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// Oldest first, and never empty.
pub struct Timeline<T>(Vec<Version<T>>);

impl<T> Timeline<T> {
    pub fn new(from: Timestamp, by: Writer, value: T) -> Self {
        Self(vec![Version { from, by, value }])
    }

    pub fn push(&mut self, from: Timestamp, by: Writer, value: T) {
        self.0.push(Version { from, by, value });
    }

    pub fn current(&self) -> &Version<T> {
        &self.0[self.0.len() - 1]
    }

    pub fn previous(&self) -> Option<&Version<T>> {
        self.0.iter().nth_back(1)
    }

    /// The position of the version that was current just before `time`, or of the first.
    pub fn position(&self, time: Timestamp) -> usize {
        self.0.partition_point(|version| version.from < time).saturating_sub(1)
    }

    /// Every version that was current at some moment from `time` on.
    pub fn since(&self, time: Timestamp) -> &[Version<T>] {
        &self.0[self.position(time)..]
    }

    pub fn ever_since(&self, time: Timestamp, holds: impl Fn(&T) -> bool) -> bool {
        holds(self.current()) || self.since(time).iter().any(|version| holds(version))
    }

    /// Whether it held already before `time`, and without a break until now.
    pub fn throughout(&self, time: Timestamp, holds: impl Fn(&T) -> bool) -> bool {
        self.0[0].from < time && !self.ever_since(time, |value| !holds(value))
    }
}

impl<T> Deref for Timeline<T> {
    type Target = [Version<T>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
