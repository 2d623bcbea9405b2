//! How our writes appear in the `managedFields` of objects that a user's own tools apply.

use serde_json::{Value, json};
use sluice_resources::Kind;

/// The field manager of Argo Rollouts' controller. Argo CD's `managedFieldsManagers` rules name it.
pub const ARGO: &str = "rollouts-controller";

/// Tools whose server-side apply fails, by default, on a field that another manager holds.
const STOPPED_BY_CONFLICTS: [&str; 2] = ["helm", "kubectl"];

/// Whether we change the spec of such objects although the user's manifests set it.
pub fn is_shared(kind: Kind) -> bool {
    matches!(kind, Kind::Service | Kind::Routing(_) | Kind::Deployment)
}

/// A merge patch that removes our `managedFields` claim on an object's spec, if that claim would make the user's next
/// apply fail.
///
/// Route lists, subsets and selectors are atomic, so changing one weight or label takes the whole field from the tool
/// that applied it. The API server records that claim after it has processed our patch, so removing it takes a second
/// patch.
pub fn disown(object: &Value) -> Option<Value> {
    let mut entries = object["metadata"]["managedFields"].as_array()?.clone();
    let manager = |entry: &Value| entry["manager"].as_str().unwrap_or_default().to_owned();
    let would_stop = |it: &Value| it["operation"] == "Apply" && STOPPED_BY_CONFLICTS.contains(&&*manager(it));
    // Argo CD forces its applies, and may be told to ignore exactly the fields that we hold.
    if !entries.iter().any(would_stop) || entries.iter().any(|entry| manager(entry).starts_with("argocd")) {
        return None;
    }
    let ours = entries.iter_mut().filter(|it| it["manager"] == ARGO || manager(it).starts_with("sluice-"));
    let given_up = ours.filter_map(|entry| entry["fieldsV1"].as_object_mut()?.remove("f:spec")).count();
    let version = &object["metadata"]["resourceVersion"];
    (given_up > 0).then(|| json!({"metadata": {"resourceVersion": version, "managedFields": entries}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_given_up_only_where_they_would_stop_an_apply() {
        let entry = |manager: &str, operation: &str| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:metadata": {}, "f:spec": {}}});
        let (ours, helm) = (entry(ARGO, "Update"), entry("helm", "Apply"));
        let patch =
            |entries| disown(&json!({"metadata": {"resourceVersion": "7", "managedFields": entries}}));

        let bare = json!({"manager": ARGO, "operation": "Update", "fieldsV1": {"f:metadata": {}}});
        assert_eq!(
            patch(json!([helm, ours])),
            Some(json!({"metadata": {"resourceVersion": "7", "managedFields": [helm, bare]}}))
        );
        assert_eq!(patch(json!([helm, bare])), None);
        assert_eq!(patch(json!([entry("helm", "Update"), ours])), None);
        assert_eq!(patch(json!([helm, entry("argocd-controller", "Update"), ours])), None);
    }
}
