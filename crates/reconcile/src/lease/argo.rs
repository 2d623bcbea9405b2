//! Keeps a service from becoming leader while Argo's controller serves the same Rollouts.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::{SignedDuration, Timestamp};
use prometheus::IntGauge;
use serde_json::Value;
use sluice_bus::Throttle;
use sluice_resources::keys;
use sluice_service::Flags;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tracing::{info, warn};

use crate::{
    api::{Api, Resource, version_of},
    failure::Failure,
    watch::{Change, Pacer, Query},
};

const USUAL_NAMESPACE: &str = "argo-rollouts";
const USUAL_SECONDS: u32 = 15;
const FORBIDDEN_RETRY: Duration = Duration::from_secs(60);

/// No clock is wrong by this much, so a Lease that expired longer ago counts as dead without waiting for a renewal.
const LONG_DEAD: SignedDuration = SignedDuration::from_mins(10);

/// Watches Argo's Lease. The returned channel says whether we may lead, and is `false` until the Lease has been read.
pub fn guard(api: &Api, flags: &Flags, held: IntGauge, tasks: &mut JoinSet<()>) -> watch::Receiver<bool> {
    let own = flags.lease_namespace().unwrap_or(api.client.default_namespace());
    let likely = BTreeSet::from_iter([USUAL_NAMESPACE, own].into_iter().chain(flags.namespace()));
    let (clear, is_clear) = watch::channel(false);
    let guard = Guard {
        api: api.clone(),
        name: keys::argo_lease_name(flags.instance()),
        named_namespace: flags.argo_lease_namespace().map(String::from),
        likely_namespaces: likely.into_iter().map(String::from).collect(),
        is_partly_forbidden: false,
        holds: BTreeMap::new(),
        next_expiry: None,
        held,
        clear,
    };
    tasks.spawn(guard.run());
    is_clear
}

struct Guard {
    api: Api,
    name: String,
    /// From `--argo-lease-namespace`: the only namespace to check. Because the user named it, a Lease that we may not
    /// read there counts as held.
    named_namespace: Option<String>,
    /// The namespaces to check if we may not list Leases cluster-wide.
    likely_namespaces: Vec<String>,
    is_partly_forbidden: bool,
    /// Argo's held Leases, by namespace.
    holds: BTreeMap<String, Hold>,
    /// When the first of the unexpired Leases expires.
    next_expiry: Option<Instant>,
    held: IntGauge,
    clear: watch::Sender<bool>,
}

/// A query that RBAC allows, the Leases that it returned, and the list's version.
type Listed = (Query, Vec<Value>, u64);

/// One version of a Lease that names a holder.
struct Hold {
    holder: String,
    version: u64,
    /// Measured on our own clock, because the holder's may differ.
    expires_at: Instant,
}

impl Hold {
    fn of(lease: &Value, last: Option<Self>, now: Instant, wall_clock: Timestamp) -> Option<Self> {
        let (spec, version) = (&lease["spec"], version_of(lease));
        let holder = spec["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?.to_owned();
        let seconds = spec["leaseDurationSeconds"].as_u64().and_then(|it| u32::try_from(it).ok());
        let lasts = SignedDuration::from_secs(seconds.unwrap_or(USUAL_SECONDS).into());
        let renewed = spec["renewTime"].as_str().and_then(|time| time.parse().ok());
        let expires_at = match last {
            Some(last) if last.version == version => last.expires_at,
            None if renewed.is_some_and(|at| wall_clock.duration_since(at) > lasts + LONG_DEAD) => now,
            _ => now + lasts.unsigned_abs(),
        };
        Some(Self { holder, version, expires_at })
    }
}

impl Guard {
    async fn run(mut self) {
        let (mut pacer, complaints) = (Pacer::default(), Throttle::default());
        let (name, is_clear) = (self.name.clone(), self.clear.clone());
        let health = |health: Result<(), &Failure>| {
            if let Err(failure) = health
                && !failure.is_expired()
                && complaints.allows()
            {
                let effect = if *is_clear.borrow() { "retrying" } else { "writing nothing until it can be" };
                warn!(cause = %failure, "Argo's Lease {name} cannot be read; {effect}");
            }
        };
        while !self.clear.is_closed() {
            let ended = self.follow(&mut pacer, &health).await;
            health(ended.as_ref().copied());
            pacer.wait(ended.err().as_ref()).await;
        }
    }

    /// Lists and watches the Leases. Returns when one seems to have expired, because the watch may have stalled and
    /// only a new list can confirm it. Also returns when it is time to retry a forbidden cluster-wide list.
    async fn follow(
        &mut self,
        pacer: &mut Pacer,
        health: &impl Fn(Result<(), &Failure>),
    ) -> Result<(), Failure> {
        let listed = self.list_all().await?;
        pacer.note_success();
        let mut known = std::mem::take(&mut self.holds);
        for lease in listed.iter().flat_map(|(_, leases, _)| leases) {
            self.see(lease, known.remove(namespace_of(lease)));
        }
        self.publish();

        let (api, (report, mut changes)) = (self.api.clone(), mpsc::channel(16));
        let mut watches = FuturesUnordered::new();
        for (query, _, version) in &listed {
            watches.push(query.watch(
                &api,
                *version,
                &report,
                std::convert::identity::<Change<Value>>,
                health,
            ));
        }
        let retry_at = self.is_partly_forbidden.then(|| Instant::now() + FORBIDDEN_RETRY);
        loop {
            let list_at = self.next_expiry.into_iter().chain(retry_at).min();
            tokio::select! {
                Some(ended) = watches.next() => return ended,
                Some(change) = changes.recv() => {
                    let (Change::Put(lease) | Change::Deleted(lease)) = &change;
                    let last = self.holds.remove(namespace_of(lease));
                    if matches!(change, Change::Put(_)) {
                        self.see(lease, last);
                    }
                    self.publish();
                }
                () = sleep_until(list_at.unwrap_or_else(Instant::now)), if list_at.is_some() => return Ok(()),
            }
        }
    }

    async fn list_all(&mut self) -> Result<Vec<Listed>, Failure> {
        match self.list(self.named_namespace.as_deref()).await {
            Err(failure) if failure.code() == 403 && self.named_namespace.is_none() => {}
            listed => return listed.map(|listed| vec![listed]).inspect(|_| self.is_partly_forbidden = false),
        }
        let (mut all, mut readable) = (Vec::new(), Vec::new());
        for namespace in &self.likely_namespaces {
            match self.list(Some(namespace)).await {
                Err(failure) if failure.code() == 403 => continue,
                listed => all.push(listed?),
            }
            readable.push(namespace);
        }
        if !std::mem::replace(&mut self.is_partly_forbidden, true) {
            warn!(
                ?readable,
                "may not read Argo's Lease {} in every namespace, so nothing keeps an Argo elsewhere off the same \
                 Rollouts; apply the RBAC rules of this release, or name Argo's namespace with --argo-lease-namespace",
                self.name
            );
        }
        Ok(all)
    }

    async fn list(&self, namespace: Option<&str>) -> Result<Listed, Failure> {
        let query = Query {
            collection: Resource::LEASES.collection(None, namespace),
            labels: None,
            fields: Some(format!("metadata.name={}", self.name)),
            is_metadata_only: false,
        };
        let (leases, version) = query.list(&self.api, |lease: Value| lease).await?;
        Ok((query, leases, version))
    }

    fn see(&mut self, lease: &Value, last: Option<Hold>) {
        let hold = Hold::of(lease, last, Instant::now(), Timestamp::now());
        self.holds.extend(hold.map(|hold| (namespace_of(lease).to_owned(), hold)));
    }

    fn publish(&mut self) {
        let (now, name) = (Instant::now(), &self.name);
        let live = self.holds.iter().filter(|(_, hold)| now < hold.expires_at);
        let first = live.min_by_key(|(_, hold)| hold.expires_at);
        match (first, self.held.get() > 0) {
            (Some((namespace, Hold { holder, .. })), false) => warn!(
                holder,
                "Argo's controller holds the Lease {namespace}/{name} and serves the same Rollouts, so Sluice writes \
                 nothing; stop Argo's controller, or give Sluice an --instance-id of its own. If that Argo serves \
                 other Rollouts, point --argo-lease-namespace at another namespace"
            ),
            (None, true) => info!("Argo's controller no longer holds the Lease {name}"),
            _ => {}
        }
        self.next_expiry = first.map(|(_, hold)| hold.expires_at);
        self.held.set(first.is_some().into());
        self.clear.send_if_modified(|clear| std::mem::replace(clear, first.is_none()) != first.is_none());
    }
}

fn namespace_of(lease: &Value) -> &str {
    lease["metadata"]["namespace"].as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_hold_lasts_from_when_its_version_was_first_seen() {
        let lease = |holder: &str, version: &str, renewed: &str| {
            let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 20, "renewTime": renewed});
            json!({"metadata": {"resourceVersion": version}, "spec": spec})
        };
        let (recent, ancient) = ("1970-01-02T00:00:00.000000Z", "1970-01-01T00:00:00.000000Z");
        let cases = [
            ("no Lease", vec![Value::Null], None),
            ("released", vec![lease("argo", "1", recent), lease("", "2", recent)], None),
            ("first sight", vec![lease("argo", "1", recent)], Some(20)),
            ("not renewed", vec![lease("argo", "1", recent), lease("argo", "1", recent)], Some(20)),
            ("renewed", vec![lease("argo", "1", recent), lease("argo", "2", recent)], Some(25)),
            ("long dead", vec![lease("argo", "1", ancient)], Some(0)),
            (
                "renewed by a wrong clock",
                vec![lease("argo", "1", ancient), lease("argo", "2", ancient)],
                Some(25),
            ),
        ];
        let (start, wall_clock) = (Instant::now(), recent.parse().unwrap());
        for (name, leases, want) in cases {
            let hold = leases.iter().zip([0, 5]).fold(None, |last, (lease, second)| {
                Hold::of(lease, last, start + Duration::from_secs(second), wall_clock)
            });
            assert_eq!(hold.map(|hold| (hold.expires_at - start).as_secs()), want, "{name}");
        }
    }
}
