//! Every version of every object that a release touches, with its writer and time.

pub mod audit;
pub mod judge;
mod recorder;
mod view;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use sluice_rules::Writer;

pub use self::{
    recorder::{Recorder, Write},
    view::View,
};

/// The cluster just after one write.
pub struct Moment {
    pub at: Timestamp,
    pub by: Writer,
    pub view: View,
}

pub struct History(pub Vec<Moment>);

impl History {
    /// Starts with the state at `start`. `view` is an empty one of the Rollout to follow.
    pub fn since(start: Timestamp, writes: &[Write], mut view: View) -> Self {
        let first = writes.partition_point(|write| write.at < start).saturating_sub(1);
        let mut moments = Vec::new();
        for (index, write) in writes.iter().enumerate() {
            view.apply(write);
            if index >= first {
                moments.push(Moment { at: write.at, by: write.by, view: view.clone() });
            }
        }
        Self(moments)
    }

    pub fn first(&self, what: &str, holds: impl Fn(&View) -> bool) -> Result<&Moment> {
        self.0.iter().find(|moment| holds(&moment.view)).with_context(|| format!("it never happened: {what}"))
    }

    pub fn always(&self, what: &str, holds: impl Fn(&View) -> bool) -> Result<()> {
        match self.0.iter().find(|moment| !holds(&moment.view)) {
            Some(Moment { at, by, view }) => {
                bail!("not always: {what}. At {at}, after a write by {by}:\n{view}")
            }
            None => Ok(()),
        }
    }

    /// The values that something took, in order.
    pub fn trace<T: PartialEq>(&self, of: impl Fn(&View) -> T) -> Vec<T> {
        let mut values: Vec<_> = self.0.iter().map(|moment| of(&moment.view)).collect();
        values.dedup();
        values
    }
}
