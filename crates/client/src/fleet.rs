//! The summaries of many Rollouts, checked against their other objects at a bounded cost.
//!
//! A watch gives each Rollout's status at once. Status can be out of date and never says why a pod fails, so each
//! round also inspects a few Rollouts, those with a release under way or in trouble first.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, join, join_all},
    stream,
};
use sluice_resources::{Key, Rollout};
use tokio::time::{Instant, sleep_until};

use crate::{Change, Cluster, State, Summary, Watch, leases::ORCHESTRATOR};

const BETWEEN_ROUNDS: Duration = Duration::from_secs(1);

/// How many Rollouts a round inspects at most, and how soon the same one is due again.
const ACTIVE: (usize, Duration) = (4, Duration::from_secs(2));
const SETTLED: (usize, Duration) = (2, Duration::from_secs(10));

/// How many Rollouts [`Fleet::load`] inspects at most, and how many at a time.
const MOST_LOADED: usize = 50;
const AT_ONCE: usize = 8;

const LEASES_EVERY: Duration = Duration::from_secs(5);

/// Anyone can label a Rollout with a new instance, and each costs two calls.
const MOST_INSTANCES: usize = 10;

/// A controller instance. `None` is the default one.
type Instance = Option<String>;

pub struct Fleet {
    cluster: Cluster,
    watch: Watch,
    rows: Rows,
    round: Option<BoxFuture<'static, Findings>>,
    next_round: Instant,
}

#[derive(Default)]
struct Rows {
    by_key: BTreeMap<Key, Row>,
    /// The instances whose orchestrator is down.
    down: BTreeSet<Instance>,
    leases_read: Option<Instant>,
    unsent: VecDeque<Change>,
}

struct Row {
    /// What status says.
    reported: Summary,
    /// What the objects say, where that differs.
    corrected: Option<Box<Summary>>,
    inspected_at: Option<Instant>,
}

struct Findings {
    /// What status said at each inspection, and what the objects said.
    summaries: Vec<(Summary, Summary)>,
    /// `None` if the Leases were not due.
    down: Option<BTreeSet<Instance>>,
}

impl Cluster {
    /// With no namespace, in all of them.
    pub fn fleet(&self, namespace: Option<&str>, name: Option<&str>, labels: Option<&str>) -> Fleet {
        Fleet {
            cluster: self.clone(),
            watch: self.watch(namespace, name, labels),
            rows: Rows::default(),
            round: None,
            next_round: Instant::now() + BETWEEN_ROUNDS / 4,
        }
    }
}

impl Fleet {
    /// Summarises Rollouts that the caller has listed, in order of their keys.
    pub async fn load(&mut self, rollouts: &[Rollout]) -> Vec<Summary> {
        rollouts.iter().for_each(|rollout| self.rows.put(Summary::of(rollout)));
        let now = Instant::now();
        let mut keys = self.rows.take_due(true, (MOST_LOADED, Duration::ZERO), now);
        keys.extend(self.rows.take_due(false, (MOST_LOADED - keys.len(), Duration::ZERO), now));
        let findings = inspect(self.cluster.clone(), keys, self.rows.take_due_instances(now)).await;
        self.rows.apply(findings);
        self.rows.unsent.clear();
        self.rows.by_key.values().map(|row| row.shown(&self.rows.down)).collect()
    }

    /// Dropping the future loses nothing. A `Put` may repeat the summary before it.
    pub async fn next(&mut self) -> Change {
        loop {
            if let Some(change) = self.rows.unsent.pop_front() {
                return change;
            }
            let now = Instant::now();
            if self.round.is_none() && now >= self.next_round {
                let keys = [self.rows.take_due(true, ACTIVE, now), self.rows.take_due(false, SETTLED, now)];
                let instances = self.rows.take_due_instances(now);
                self.round = Some(inspect(self.cluster.clone(), keys.concat(), instances).boxed());
            }
            tokio::select! {
                change = self.watch.next() => match change {
                    Change::Put(summary) => self.rows.put(*summary),
                    Change::Deleted(key) => {
                        self.rows.by_key.remove(&key);
                        return Change::Deleted(key);
                    }
                    other => return other,
                },
                findings = finish(self.round.as_mut(), self.next_round) => {
                    if let Some(findings) = findings {
                        (self.round, self.next_round) = (None, Instant::now() + BETWEEN_ROUNDS);
                        self.rows.apply(findings);
                    }
                }
            }
        }
    }
}

/// Waits for the round under way, or else until the next is due.
async fn finish(round: Option<&mut BoxFuture<'static, Findings>>, next: Instant) -> Option<Findings> {
    match round {
        Some(round) => Some(round.await),
        None => {
            sleep_until(next).await;
            None
        }
    }
}

async fn inspect(cluster: Cluster, keys: Vec<Key>, instances: Option<BTreeSet<Instance>>) -> Findings {
    let cluster = &cluster;
    let inspections = keys.into_iter().map(|key| {
        async move {
            let snapshot = cluster.inspect(&key).await.ok()?;
            Some((Summary::of(&snapshot.rollout), snapshot.summary()))
        }
        .boxed()
    });
    let inspections = stream::iter(inspections.collect::<Vec<_>>()).buffer_unordered(AT_ONCE).boxed();
    let has_leases = instances.is_some();
    let leases = instances.unwrap_or_default().into_iter().map(|instance| async move {
        let leases = cluster.leases_of(&[ORCHESTRATOR], instance.as_deref()).await;
        leases.orchestrator_is_down.then_some(instance)
    });
    let (summaries, down) = join(inspections.collect::<Vec<_>>(), join_all(leases)).await;
    Findings {
        summaries: summaries.into_iter().flatten().collect(),
        down: has_leases.then(|| down.into_iter().flatten().collect()),
    }
}

impl Rows {
    fn put(&mut self, reported: Summary) {
        let before = self.by_key.get(&reported.key);
        if before.is_some_and(|row| row.reported == reported) {
            return;
        }
        let corrected = before.and_then(|row| row.carried_over_to(&reported));
        let row = Row { reported, corrected, inspected_at: None };
        self.unsent.push_back(Change::Put(row.shown(&self.down).into()));
        self.by_key.insert(row.reported.key.clone(), row);
    }

    /// Those that have waited longest. They count as inspected from now on, so one that fails cannot starve the rest.
    fn take_due(&mut self, active: bool, (most, every): (usize, Duration), now: Instant) -> Vec<Key> {
        let is_due =
            |row: &Row| row.is_active() == active && row.inspected_at.is_none_or(|at| at + every <= now);
        let mut due: Vec<_> = self.by_key.values_mut().filter(|row| is_due(row)).collect();
        due.sort_by_key(|row| row.inspected_at);
        due.truncate(most);
        due.iter_mut().for_each(|row| row.inspected_at = Some(now));
        due.iter().map(|row| row.reported.key.clone()).collect()
    }

    fn take_due_instances(&mut self, now: Instant) -> Option<BTreeSet<Instance>> {
        if self.by_key.is_empty() || self.leases_read.is_some_and(|at| now < at + LEASES_EVERY) {
            return None;
        }
        self.leases_read = Some(now);
        let all: BTreeSet<_> = self.by_key.values().map(|row| &row.reported.instance).collect();
        Some(all.into_iter().take(MOST_INSTANCES).cloned().collect())
    }

    fn apply(&mut self, findings: Findings) {
        if let Some(down) = findings.down {
            let changed = &self.down ^ &down;
            self.down = down;
            let rows = self.by_key.values().filter(|row| changed.contains(&row.reported.instance));
            self.unsent.extend(rows.map(|row| Change::Put(row.shown(&self.down).into())));
        }
        for (reported, found) in findings.summaries {
            // If status has changed meanwhile, the watch delivers that and the row is due again.
            let Some(row) = self.by_key.get_mut(&reported.key).filter(|row| row.reported == reported) else {
                continue;
            };
            let corrected = (found != reported).then(|| Box::new(found));
            if row.corrected != corrected {
                row.corrected = corrected;
                self.unsent.push_back(Change::Put(row.shown(&self.down).into()));
            }
        }
    }
}

impl Row {
    fn is_active(&self) -> bool {
        self.reported.state != State::Healthy || self.corrected.is_some()
    }

    fn shown(&self, down: &BTreeSet<Instance>) -> Summary {
        let mut summary = self.corrected.as_deref().unwrap_or(&self.reported).clone();
        if down.contains(&summary.instance) {
            summary.mark_out_of_date();
        }
        summary
    }

    /// Keeps the corrections that a change of status does not touch, so a row does not flicker until it is inspected.
    fn carried_over_to(&self, next: &Summary) -> Option<Box<Summary>> {
        let (before, corrected) = (&self.reported, self.corrected.as_ref()?);
        let mut carried = Box::new(next.clone());
        if (before.revision, before.aborted, before.state) != (next.revision, next.aborted, next.state) {
            return None;
        }
        if before.weight == next.weight {
            carried.weight = corrected.weight;
        }
        if before.pods == next.pods {
            (carried.pods, carried.state) = (corrected.pods, corrected.state);
            if corrected.stuck && !next.stuck {
                (carried.stuck, carried.headline) = (true, corrected.headline.clone());
            }
        }
        Some(carried)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn summary(name: &str, phase: &str) -> Summary {
        let metadata = json!({"namespace": "shop", "name": name, "generation": 1});
        let status = json!({"observedGeneration": "1", "phase": phase});
        Summary::of(&Rollout::from_json(&json!({"metadata": metadata, "status": status})).unwrap())
    }

    #[test]
    fn a_round_inspects_few_rollouts_and_each_gets_its_turn() {
        let (mut rows, start) = (Rows::default(), Instant::now());
        (0..1000).for_each(|number| rows.put(summary(&format!("settled-{number}"), "Healthy")));
        (0..12).for_each(|number| rows.put(summary(&format!("update-{number}"), "Progressing")));
        let mut seen = BTreeSet::new();
        for round in 0..3 {
            let now = start + BETWEEN_ROUNDS * round;
            let keys = [rows.take_due(true, ACTIVE, now), rows.take_due(false, SETTLED, now)].concat();
            assert_eq!(keys.len(), 6);
            seen.extend(keys);
        }
        assert_eq!((seen.len(), seen.iter().filter(|key| key.name.starts_with("update")).count()), (18, 12));
    }

    #[test]
    fn a_finding_lasts_only_while_status_is_about_the_same_state() {
        let reported = summary("web", "Progressing");
        let stuck = Summary { stuck: true, ..reported.clone() };
        let findings = || Findings { summaries: vec![(reported.clone(), stuck.clone())], down: None };
        let is_stuck = |rows: &Rows| rows.by_key[&reported.key].shown(&rows.down).stuck;
        let mut rows = Rows::default();
        rows.put(reported.clone());
        rows.apply(findings());
        rows.put(Summary { waiting: true, ..reported.clone() });
        assert!(is_stuck(&rows));
        rows.put(Summary { revision: 2, ..reported.clone() });
        rows.apply(findings());
        assert!(!is_stuck(&rows));
    }
}
