//! Editing the pod template, in the Rollout or in the workload that it refers to.

use serde_json::Value;
use sluice_resources::{Key, Rollout, history::ActKind};

use super::done::{Done, TRIES, keeps_changing};
use crate::{Cluster, Error, Resource, Result};

impl Cluster {
    /// Each pair is a container's name, or `*` for all, and its image.
    pub async fn set_images(
        &self,
        key: &Key,
        images: &[(String, String)],
        reason: Option<&str>,
    ) -> Result<Done> {
        let edit = |template: &mut Value| {
            let before = template.clone();
            set_images(template, images)?;
            Ok(if *template == before {
                Done::nothing("has that image already")
            } else {
                Done::changed("image updated")
            })
        };
        self.edit_template(&self.rollout(key).await?, ActKind::Deploy, reason, edit).await
    }

    /// Writes the template if `edit` reports a change. After a conflict, `edit` is called on the newer template.
    pub(super) async fn edit_template(
        &self,
        rollout: &Rollout,
        kind: ActKind,
        reason: Option<&str>,
        edit: impl Fn(&mut Value) -> Result<Done>,
    ) -> Result<Done> {
        let (resource, key) = Resource::of_template(rollout);
        let path = if resource == Resource::POD_TEMPLATE { "/template" } else { "/spec/template" };
        let apply = |object: &mut Value| {
            let missing = || Error::Pointless(format!("{} {key} has no pod template", resource.kind));
            edit(object.pointer_mut(path).ok_or_else(missing)?)
        };
        // An edit that changes nothing must not leave a request for the record either.
        let trial = apply(&mut self.get(resource, &key).await?)?;
        if !trial.changed {
            return Ok(trial);
        }
        let write = async {
            for _ in 0..TRIES {
                let mut object = self.get(resource, &key).await?;
                let done = apply(&mut object)?;
                if !done.changed {
                    return Ok(done);
                }
                match self.replace(resource, &key, &object).await {
                    Err(error) if error.is_conflict() => {}
                    answer => return answer.map(|_| done),
                }
            }
            Err(keeps_changing(resource, &key))
        };
        self.recorded(rollout, kind, reason, write).await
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

#[cfg(test)]
mod tests {
    use serde_json::json;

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
}
