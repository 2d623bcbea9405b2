//! The probes that are under way. Each has a task of its own, so a slow one delays no other.

use std::{collections::HashMap, future};

use futures::future::BoxFuture;
use sluice_controller::{Answer, Probe};
use sluice_resources::{Id, Key};
use tokio::task::{AbortHandle, JoinError, JoinSet};

use crate::panics;

/// Runs a parent's probe. It must enforce its own time limit.
pub type Prober = Box<dyn Fn(Key, Probe) -> BoxFuture<'static, Result<Answer, String>>>;

/// Dropping this cancels all the probes.
#[derive(Default)]
pub struct Probes {
    tasks: JoinSet<Probed>,
    handles: HashMap<u64, AbortHandle>,
}

pub struct Probed {
    pub parent: Id,
    pub id: u64,
    pub answer: Result<Answer, String>,
}

impl Probes {
    pub fn start(&mut self, prober: &Prober, parent: &Id, probe: Probe) {
        let (id, parent) = (probe.id, parent.clone());
        let answer = prober(parent.1.clone(), probe);
        let task = self.tasks.spawn(async move {
            let answer = panics::contain_future(&parent.1, answer).await;
            Probed { parent, id, answer: answer.unwrap_or_else(|| Err(panics::CAUSE.to_owned())) }
        });
        self.handles.insert(id, task);
    }

    pub fn stop(&mut self, id: u64) {
        self.handles.remove(&id).iter().for_each(AbortHandle::abort);
    }

    /// It is cancel-safe.
    pub async fn next(&mut self) -> Result<Probed, JoinError> {
        loop {
            match self.tasks.join_next().await {
                None => future::pending().await,
                Some(Err(error)) if error.is_cancelled() => {}
                Some(ended) => return ended.inspect(|probed| drop(self.handles.remove(&probed.id))),
            }
        }
    }
}
