//! Acts that change the pod template, in the Rollout or in the workload that it refers to.

use serde::Deserialize;
use serde_json::{Value, json};
use sluice_resources::{Fingerprint, Key, ReplicaSet, Rollout, Template, keys, remove_injected};

use super::{Done, TRIES, keeps_changing};
use crate::{Cluster, Error, Resource, Result, Snapshot};

impl Cluster {
    /// Each pair is a container's name, or `*` for all, and its image.
    pub async fn set_images(&self, key: &Key, images: &[(String, String)]) -> Result<Done> {
        let rollout = self.rollout(key).await?;
        let is_changed = self.edit_template(&rollout, |template| set_images(template, images)).await?;
        Ok(if is_changed { Done::changed("image updated") } else { Done::nothing("has that image already") })
    }

    /// Goes back to a revision's template. With no revision, to the one before the present template.
    pub async fn undo(&self, key: &Key, revision: Option<u64>) -> Result<Done> {
        let snapshot = self.glance(key).await?;
        let (rollout, sets) = (&snapshot.rollout, self.replica_sets(&snapshot.rollout).await?);
        let chosen = match revision {
            Some(number) => sets.iter().find(|(meta, _)| meta.revision() == number),
            None => {
                sets.iter().rfind(|(meta, _)| !snapshot.is_present_revision(meta.labels.get(keys::POD_HASH)))
            }
        };
        let Some((meta, set)) = chosen else {
            let kept =
                sets.iter().map(|(meta, _)| meta.revision().to_string()).collect::<Vec<_>>().join(", ");
            let wanted =
                revision.map_or("earlier revision".to_owned(), |number| format!("revision {number}"));
            return Err(Error::Pointless(format!(
                "Rollout {key} has no {wanted}; the revisions kept are [{kept}]"
            )));
        };
        let earlier = own_template(set).map_err(|cause| Error::Unreadable {
            kind: "ReplicaSet",
            key: meta.key.clone(),
            cause,
        })?;
        let revert = |template: &mut Value| {
            if Fingerprint::of(template) != Fingerprint::of(&earlier) {
                template.clone_from(&earlier);
            }
            Ok(())
        };
        let target = format!("revision {} ({})", meta.revision(), Template::of(&earlier).images.join(", "));
        Ok(match self.edit_template(rollout, revert).await? {
            true => Done::changed(format!("goes back to {target}")),
            false => Done::nothing(format!("has the template of {target} already")),
        })
    }

    /// Returns whether that changed anything.
    async fn edit_template(
        &self,
        rollout: &Rollout,
        edit: impl Fn(&mut Value) -> Result<()>,
    ) -> Result<bool> {
        let (resource, key) = Resource::of_template(rollout);
        let path = if resource == Resource::POD_TEMPLATE { "/template" } else { "/spec/template" };
        for _ in 0..TRIES {
            let before = self.get(resource, &key).await?;
            let mut after = before.clone();
            let missing = || Error::Pointless(format!("{} {key} has no pod template", resource.kind));
            edit(after.pointer_mut(path).ok_or_else(missing)?)?;
            if after == before {
                return Ok(false);
            }
            match self.replace(resource, &key, &after).await {
                Err(error) if error.is_conflict() => {}
                answer => return answer.map(|_| true),
            }
        }
        Err(keeps_changing(resource, &key))
    }
}

impl Snapshot {
    /// An edit that is refused, or not yet seen, has no ReplicaSet. Then the highest is the one before it.
    pub(super) fn is_present_revision(&self, hash: Option<&String>) -> bool {
        let status = &self.rollout.status;
        let is_taken_up = self.is_observed() && status.condition("InvalidSpec").is_none();
        is_taken_up && hash.map(String::as_str) == status.current_pod_hash.as_deref()
    }
}

fn set_images(template: &mut Value, images: &[(String, String)]) -> Result<()> {
    let fields = template.get_mut("spec").and_then(Value::as_object_mut).into_iter().flatten();
    let lists = fields
        .filter(|(name, _)| matches!(name.as_str(), "containers" | "initContainers" | "ephemeralContainers"));
    let mut containers: Vec<_> =
        lists.filter_map(|(_, list)| list.as_array_mut()).flatten().filter(|it| it.is_object()).collect();
    for (name, image) in images {
        let chosen = containers.iter_mut().filter(|it| name == "*" || it["name"] == **name);
        if chosen.map(|container| container["image"] = image.as_str().into()).count() == 0 {
            let names: Vec<_> = containers.iter().filter_map(|it| it["name"].as_str()).collect();
            return Err(Error::Pointless(format!("there is no container {name:?}; the pods have {names:?}")));
        }
    }
    Ok(())
}

/// A ReplicaSet's template, less what the controller has added to it.
fn own_template(json: &Value) -> serde_json::Result<Value> {
    let set = ReplicaSet::deserialize(json)?;
    let mut metadata = set.spec.template.metadata.clone();
    set.overridden().restore(&mut metadata);
    metadata.labels.remove(keys::POD_HASH);
    let mut spec = json["spec"]["template"]["spec"].clone();
    remove_injected(&mut spec);
    Ok(json!({"metadata": metadata, "spec": spec}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_are_set_by_name_or_all_at_once() {
        let set = |name: &str| {
            let mut template =
                json!({"spec": {"initContainers": [{"name": "init"}], "containers": [{"name": "web"}]}});
            set_images(&mut template, &[(name.to_owned(), "v2".to_owned())]).map_err(|it| it.to_string())?;
            Ok::<_, String>(
                ["initContainers", "containers"].map(|list| template["spec"][list][0]["image"] == "v2"),
            )
        };
        assert_eq!(
            (set("web"), set("init"), set("*")),
            (Ok([false, true]), Ok([true, false]), Ok([true, true]))
        );
        assert!(set("wbe").unwrap_err().contains(r#"there is no container "wbe""#));
    }

    #[test]
    fn an_undone_template_has_none_of_the_controllers_labels() {
        let set = json!({
            "metadata": {"namespace": "shop", "name": "web-abc", "annotations": {keys::OVERRIDDEN: r#"{"labels": {"role": "plain", "side": null}}"#}},
            "spec": {"template": {
                "metadata": {"labels": {"app": "web", "role": "canary", "side": "b", keys::POD_HASH: "abc"}},
                "spec": {"containers": []},
            }},
        });
        let own =
            json!({"metadata": {"labels": {"app": "web", "role": "plain"}}, "spec": {"containers": []}});
        assert_eq!(own_template(&set).unwrap(), own);
    }
}
