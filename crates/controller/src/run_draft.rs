//! An AnalysisRun to create. Its arguments may refer to the pod template, which is not cached and must be read first.

use serde_json::Value;
use sluice_resources::{AnalysisRun, FieldPath, Fingerprint, Key, Kind, pod_template};

#[derive(Clone, Debug)]
pub struct RunDraft {
    pub run: AnalysisRun,
    /// The arguments that are yet to be read from the Rollout, each with its `fieldPath`.
    pub fields: Vec<(String, String)>,
    pub rollout: Key,
    /// The object that holds the pod template. That template must still match `fingerprint`.
    pub source: (Kind, Key),
    pub fingerprint: Fingerprint,
}

impl RunDraft {
    /// The objects that [`complete`](Self::complete) needs a live read of.
    pub fn reads(&self) -> Vec<(Kind, Key)> {
        let mut reads = vec![(Kind::Rollout, self.rollout.clone()), self.source.clone()];
        reads.dedup();
        if self.fields.is_empty() { Vec::new() } else { reads }
    }

    /// Builds the AnalysisRun's manifest from the objects that [`reads`](Self::reads) lists, in the same order.
    pub fn complete(&self, objects: &[Value]) -> Result<Value, String> {
        let mut manifest = self.run.manifest();
        let (Some(rollout), Some(source)) = (objects.first(), objects.last()) else { return Ok(manifest) };
        let template = pod_template(source)
            .filter(|template| Fingerprint::of(template) == self.fingerprint)
            .ok_or_else(|| {
                format!("the pod template of {} {} has changed again", self.source.0, self.source.1)
            })?;
        // With a `workloadRef`, a `fieldPath` reads the workload's template and selector as if they were the Rollout's.
        let mut rollout = rollout.clone();
        rollout["spec"]["template"] = template.clone();
        if rollout["spec"]["selector"].is_null() {
            rollout["spec"]["selector"] = source["spec"]["selector"].clone();
        }
        for arg in manifest["spec"]["args"].as_array_mut().into_iter().flatten() {
            let Some((name, path)) = self.fields.iter().find(|(name, _)| arg["name"] == **name) else {
                continue;
            };
            let value = FieldPath::parse(path).and_then(|path| path.read(&rollout)).ok_or_else(|| {
                format!(
                    "argument {name}: the Rollout has no text, number or boolean at {path}; correct fieldPath"
                )
            })?;
            arg["value"] = value.into();
        }
        Ok(manifest)
    }
}
