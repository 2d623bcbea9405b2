//! What a user does. Commands are the very patches that `kubectl argo rollouts` sends.
//!
//! An act returns once the history holds it, so the next wait never judges an older state.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};
use sluice_resources::{Kind, keys};

use super::{Manifest, Scene, image, manifest::canary_patch, yaml};
use crate::{cluster::run_to_end, node::UNREADY, wait};

impl Scene {
    /// Applies a manifest and waits until its first revision serves.
    pub fn start(&self, manifest: &Manifest) -> Result<()> {
        self.apply(manifest)?;
        self.finished("v1")?;
        self.start_traffic()
    }

    /// Starts the traffic, in a run that has any.
    pub fn start_traffic(&self) -> Result<()> {
        self.shared.traffic.as_ref().map_or(Ok(()), |traffic| traffic.start(self))
    }

    /// Done a second time, this is a GitOps sync: lists and selectors go back to the manifest's.
    pub fn apply(&self, manifest: &Manifest) -> Result<()> {
        for mut object in manifest.objects.iter().cloned() {
            if object["metadata"]["namespace"].is_null() {
                object["metadata"]["namespace"] = self.namespace().into();
            }
            if let Some(id) =
                self.sluice().options.instance_id.as_deref().filter(|_| object["kind"] == "Rollout")
            {
                object["metadata"]["labels"][keys::INSTANCE_ID] = id.into();
            }
            self.recorded(&self.cluster.plane.api.apply(&object)?)?;
        }
        Ok(())
    }

    /// Sets the image's tag, on the Deployment if the Rollout refers to one. Returns the time just before.
    pub fn deploy(&self, tag: &str) -> Result<Timestamp> {
        let (before, view) = (Timestamp::now(), self.view()?);
        let path = "/spec/template/spec/containers/0/image";
        let patch = json!([{"op": "replace", "path": path, "value": image(tag)}]);
        match view.rollout()["spec"]["workloadRef"]["name"].as_str() {
            Some(name) => self.patch_json("Deployment", name, &patch)?,
            None => self.patch_json("Rollout", &self.rollout.name, &patch)?,
        }
        Ok(before)
    }

    /// Puts a revision's template back as its ReplicaSet has it, with the API server's defaults.
    pub fn undo_to(&self, tag: &str) -> Result<()> {
        let mut template = self.view()?.replica_set(tag)["spec"]["template"].clone();
        json_patch::merge(&mut template, &json!({"metadata": {"labels": {keys::POD_HASH: null}}}));
        let patch = json!([{"op": "replace", "path": "/spec/template", "value": template}]);
        self.patch_json("Rollout", &self.rollout.name, &patch)
    }

    /// Ends a pause, or else skips the running step.
    pub fn promote(&self) -> Result<()> {
        let view = self.view()?;
        let steps = view.rollout()["spec"]["strategy"]["canary"]["steps"].as_array().map_or(0, Vec::len);
        self.command(if view.is_paused() {
            json!({"pauseConditions": null})
        } else {
            json!({"pauseConditions": null, "currentStepIndex": (view.step() + 1).min(steps.try_into()?)})
        })
    }

    pub fn promote_full(&self) -> Result<()> {
        self.command(json!({"promoteFull": true}))
    }

    pub fn abort(&self) -> Result<()> {
        self.command(json!({"abort": true}))
    }

    pub fn retry(&self) -> Result<()> {
        self.command(json!({"abort": false}))
    }

    fn command(&self, status: Value) -> Result<()> {
        self.recorded(&self.all("Rollout").patch_status(&self.rollout.name, &json!({"status": status}))?)
    }

    /// Through the scale subresource, as an autoscaler does.
    pub fn scale(&self, replicas: u32) -> Result<()> {
        self.recorded(&self.all("Rollout").set_scale(&self.rollout.name, replicas)?)
    }

    /// Merges YAML into the Rollout's spec.
    pub fn edit_spec(&self, patch: &str) -> Result<()> {
        self.patch_json("Rollout", &self.rollout.name, &json!({"spec": yaml(patch)}))
    }

    pub fn edit_canary(&self, patch: &str) -> Result<()> {
        self.patch_json("Rollout", &self.rollout.name, &canary_patch(yaml(patch)))
    }

    /// A YAML list is a JSON patch, and anything else a merge patch.
    pub fn patch(&self, kind: &str, name: &str, patch: &str) -> Result<()> {
        self.patch_json(kind, name, &yaml(patch))
    }

    pub fn patch_json(&self, kind: &str, name: &str, patch: &Value) -> Result<()> {
        self.recorded(&self.all(kind).patch(name, patch)?)
    }

    /// Sets an annotation, or removes it for `None`.
    pub fn annotate(&self, kind: &str, name: &str, key: &str, value: Option<&str>) -> Result<()> {
        self.patch_json(kind, name, &json!({"metadata": {"annotations": {key: value}}}))
    }

    pub fn annotate_revision(&self, tag: &str, key: &str, value: Option<&str>) -> Result<()> {
        let view = self.view()?;
        let name = view.replica_set(tag)["metadata"]["name"].as_str();
        self.annotate("ReplicaSet", name.with_context(|| format!("{tag} has no ReplicaSet"))?, key, value)
    }

    pub fn delete(&self, kind: Kind, name: &str) -> Result<()> {
        self.all(&kind.to_string()).delete(name)?;
        self.until("the deletion to be recorded", |now| now.object(kind, name).is_null()).map(drop)
    }

    /// Makes so many of a revision's pods fail their readiness probe, and all its others pass it.
    pub fn make_unready(&self, tag: &str, count: usize) -> Result<()> {
        self.pods(tag)?.iter().enumerate().try_for_each(|(at, pod)| {
            let patch = json!({"metadata": {"annotations": {UNREADY: (at < count).then_some("true")}}});
            self.all("Pod").patch(pod["name"].as_str().unwrap_or_default(), &patch).map(drop)
        })
    }

    /// Lets the namespace hold no more than this many pods.
    pub fn limit_pods(&self, most: u32) -> Result<()> {
        self.cluster.plane.api.apply(&json!({
            "apiVersion": "v1",
            "kind": "ResourceQuota",
            "metadata": {"name": "pods", "namespace": self.namespace()},
            "spec": {"hard": {"pods": most.to_string()}},
        }))?;
        wait::until("the quota to be in force", || {
            Ok(self.all("ResourceQuota").get("pods")?["status"]["used"]["pods"].is_string())
        })
    }

    /// The token of a new account, which may do `verbs` to Rollouts in the scene's namespace, and nothing else.
    pub fn token_of(&self, account: &str, verbs: &[&str]) -> Result<String> {
        let (plane, rbac) = (&self.cluster.plane, "rbac.authorization.k8s.io");
        let (metadata, version) =
            (json!({"namespace": self.namespace(), "name": account}), format!("{rbac}/v1"));
        let rule = json!({"apiGroups": ["argoproj.io"], "resources": ["rollouts", "rollouts/status"], "verbs": verbs});
        plane.api.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}))?;
        plane
            .api
            .apply(&json!({"apiVersion": version, "kind": "Role", "metadata": metadata, "rules": [rule]}))?;
        plane.api.apply(&json!({
            "apiVersion": version,
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": account},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.namespace(), "name": account}],
        }))?;
        let token = run_to_end(plane.kubectl()?.args(["-n", self.namespace(), "create", "token", account]))?;
        Ok(token.trim().to_owned())
    }

    fn recorded(&self, answer: &Value) -> Result<()> {
        wait::until("a write to reach the audit log", || self.cluster.recorder.has_seen(answer))
    }
}
