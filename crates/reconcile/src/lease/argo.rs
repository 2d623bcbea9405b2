//! Keeps a service out of its election while Argo's controller serves the same Rollouts.

use std::{pin::pin, time::Duration};

use jiff::{SignedDuration, Timestamp};
use prometheus::IntGauge;
use serde_json::Value;
use sluice_bus::Throttle;
use sluice_resources::{Key, keys};
use sluice_service::Flags;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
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

/// No clock is this far off, so a Lease that is older needs no watching to be known for dead.
const LONG_DEAD: SignedDuration = SignedDuration::from_mins(10);

/// Returns whether the way is clear. It is not until the Lease has been read.
pub fn guard(api: &Api, flags: &Flags, held: IntGauge, tasks: &mut JoinSet<()>) -> watch::Receiver<bool> {
    let namespace = flags.argo_lease_namespace();
    let lease = Key::new(namespace.unwrap_or(USUAL_NAMESPACE), &keys::argo_lease_name(flags.instance()));
    let (clear, is_clear) = watch::channel(false);
    let guard = Guard { api: api.clone(), lease, is_asked_for: namespace.is_some(), hold: None, held, clear };
    tasks.spawn(guard.run());
    is_clear
}

struct Guard {
    api: Api,
    lease: Key,
    /// The user has named the namespace, so a Lease that we may not read counts as held.
    is_asked_for: bool,
    hold: Option<Hold>,
    held: IntGauge,
    clear: watch::Sender<bool>,
}

/// One version of a Lease that names a holder.
struct Hold {
    holder: String,
    version: u64,
    /// By our own clock.
    lapses_at: Instant,
}

impl Hold {
    fn of(lease: &Value, last: Option<Self>, now: Instant, wall_clock: Timestamp) -> Option<Self> {
        let (spec, version) = (&lease["spec"], version_of(lease));
        let holder = spec["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?.to_owned();
        let seconds = spec["leaseDurationSeconds"].as_u64().and_then(|it| u32::try_from(it).ok());
        let lasts = SignedDuration::from_secs(seconds.unwrap_or(USUAL_SECONDS).into());
        let renewed = spec["renewTime"].as_str().and_then(|time| time.parse().ok());
        let lapses_at = match last {
            Some(last) if last.version == version => last.lapses_at,
            None if renewed.is_some_and(|at| wall_clock.duration_since(at) > lasts + LONG_DEAD) => now,
            _ => now + lasts.unsigned_abs(),
        };
        Some(Self { holder, version, lapses_at })
    }
}

impl Guard {
    async fn run(mut self) {
        let (mut pacer, complaints, mut was_forbidden) = (Pacer::default(), Throttle::default(), false);
        while !self.clear.is_closed() {
            let (ended, lease) = (self.follow(&mut pacer).await, &self.lease);
            match ended {
                Err(failure) if failure.code() == 403 && !self.is_asked_for => {
                    if !std::mem::replace(&mut was_forbidden, true) {
                        warn!(
                            "may not read Argo's Lease {lease}, so nothing keeps Argo and Sluice off the same \
                             Rollouts; apply the RBAC rules of this release, with argoLeaseNamespace if it has a watchNamespace"
                        );
                    }
                    self.see(&Value::Null);
                    sleep(FORBIDDEN_RETRY).await;
                }
                Err(failure) if !failure.is_expired() && complaints.allows() => {
                    let effect =
                        if *self.clear.borrow() { "retrying" } else { "writing nothing until it can be" };
                    warn!(cause = %failure, "Argo's Lease {lease} cannot be read; {effect}");
                }
                _ => {}
            }
            pacer.wait().await;
        }
    }

    /// Returns when a hold seems to have lapsed. A watch may have stalled, so only the next list tells.
    async fn follow(&mut self, pacer: &mut Pacer) -> Result<(), Failure> {
        let query = Query {
            collection: Resource::LEASES.collection(None, Some(&self.lease.namespace)),
            labels: None,
            fields: Some(format!("metadata.name={}", self.lease.name)),
            is_metadata_only: false,
        };
        let api = self.api.clone();
        let (leases, version) = query.list(&api, |lease: Value| lease).await?;
        pacer.note_list();
        self.see(leases.first().unwrap_or(&Value::Null));

        let (report, mut sightings) = mpsc::channel(16);
        let sighting = |change| if let Change::Put(lease) = change { lease } else { Value::Null };
        let mut watching = pin!(query.watch(&api, version, &report, sighting));
        loop {
            let lapses_at = self.hold.as_ref().filter(|_| !*self.clear.borrow()).map(|hold| hold.lapses_at);
            tokio::select! {
                ended = &mut watching => return ended,
                Some(lease) = sightings.recv() => self.see(&lease),
                () = sleep_until(lapses_at.unwrap_or_else(Instant::now)), if lapses_at.is_some() => return Ok(()),
            }
        }
    }

    fn see(&mut self, lease: &Value) {
        let now = Instant::now();
        self.hold = Hold::of(lease, self.hold.take(), now, Timestamp::now());
        let hold = self.hold.as_ref().filter(|hold| now < hold.lapses_at);
        match (hold, self.held.get() > 0) {
            (Some(Hold { holder, .. }), false) => warn!(
                holder,
                "Argo's controller holds the Lease {} and serves the same Rollouts, so Sluice writes nothing; \
                 stop Argo's controller, or give Sluice an --instance-id of its own",
                self.lease
            ),
            (None, true) => info!("Argo's controller no longer holds the Lease {}", self.lease),
            _ => {}
        }
        self.held.set(hold.is_some().into());
        self.clear.send_if_modified(|clear| std::mem::replace(clear, hold.is_none()) != hold.is_none());
    }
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
        for (name, sightings, want) in cases {
            let hold = sightings.iter().zip([0, 5]).fold(None, |last, (lease, second)| {
                Hold::of(lease, last, start + Duration::from_secs(second), wall_clock)
            });
            assert_eq!(hold.map(|hold| (hold.lapses_at - start).as_secs()), want, "{name}");
        }
    }
}
