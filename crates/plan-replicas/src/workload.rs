//! The Deployment behind a `workloadRef`. It is scaled down while the Rollout serves in its place, and gets its
//! size back when the Rollout is deleted.

use std::sync::Arc;

use sluice_controller::{KubeEvent, Leftover, Purpose, Request, ScaledDown, Store};
use sluice_protocol::Sizing;
use sluice_resources::{Key, Kind, Object, Rollout, ScaleDown, Uid, Workload, keys};

pub fn scale_down(rollout: &Rollout, want: &Sizing, store: &Store) -> Option<Request> {
    // Check the spec as well as the intent. A user who moves back to the Deployment sets `never`, and an older intent
    // may still be in force.
    rollout.spec.workload_ref.as_ref().filter(|workload| workload.scale_down() != ScaleDown::Never)?;
    let (kind, key) = Store::source_id(rollout);
    let object = store.get(kind, &key)?;
    let Object::Deployment(deployment) = &**object else { return None };
    let (from, to) = (deployment.spec.replicas, want.workload_limit?);
    (to < from).then(|| {
        let mut after = deployment.clone();
        after.spec.replicas = to;
        // The record goes in the same write, so no crash can lose the size.
        let most = ScaledDown::read(&deployment.metadata).map_or(from, |record| record.from.max(from));
        let meta = &rollout.metadata;
        ScaledDown { rollout: meta.key.clone(), uid: meta.uid.clone(), from: most, to }
            .write(&mut after.metadata);
        let message = format!("Scaled down Deployment {} from {from} to {to}", key.name);
        Request::update(Purpose::ScaleDownWorkload, object, Object::Deployment(after))
            .with_kube_events([KubeEvent::normal("ScalingDeployment", message)])
    })
}

/// Removes our annotation from a Deployment that the Rollout no longer refers to. Its template will go out of date, so
/// deleting the Rollout later must not start its pods again.
pub fn no_longer_referenced(rollout: &Rollout, store: &Store) -> Vec<Request> {
    let referenced = Store::source_id(rollout);
    let former = recorded(&rollout.metadata.key, store).filter(|(_, deployment, record)| {
        record.uid == rollout.metadata.uid
            && rollout.problem.is_none()
            && referenced != (Kind::Deployment, deployment.metadata.key.clone())
            && !deployment.metadata.is_hands_off()
    });
    former.map(|(object, deployment, _)| release(object, deployment, deployment.spec.replicas)).collect()
}

/// Restores the size of each Deployment that a deleted Rollout of this name scaled down. `live` is the UID of the
/// current Rollout, if there is one.
pub fn leftovers(parent: &Key, live: Option<&Uid>, store: &Store) -> Vec<Leftover> {
    let left = recorded(parent, store).filter(|(.., record)| Some(&record.uid) != live);
    left.map(|(object, deployment, record)| {
        let size = deployment.spec.replicas;
        let write = release(object, deployment, if size == record.to { record.from } else { size });
        Leftover { uid: record.uid, write }
    })
    .collect()
}

fn recorded<'a>(
    parent: &'a Key,
    store: &'a Store,
) -> impl Iterator<Item = (&'a Arc<Object>, &'a Workload, ScaledDown)> {
    store.dependents(Kind::Rollout, parent).filter_map(move |object| {
        let Object::Deployment(deployment) = &**object else { return None };
        let record = ScaledDown::read(&deployment.metadata).filter(|record| record.rollout == *parent)?;
        Some((object, &**deployment, record))
    })
}

fn release(object: &Arc<Object>, deployment: &Workload, size: u32) -> Request {
    let mut after = deployment.clone();
    after.spec.replicas = size;
    after.metadata.annotate(keys::SCALED_DOWN, None);
    Request::update(Purpose::Release, object, Object::Deployment(after.into()))
}
