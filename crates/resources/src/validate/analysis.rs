//! The checks of an `analysis` block that do not need its templates.

use std::collections::BTreeSet;

use super::{Checked, at_most, not_negative, object_name, require};
use crate::{Analysis, CallerArg, analysis::parse_warm_up, field_path::FieldPath, keys, spec_error::quoted};

const MAX_TEMPLATES: usize = 64;

/// Analysis that a release waits for: a step, or before or after a promotion.
pub fn gate(path: &str, analysis: &Analysis) -> Checked {
    block(path, analysis)
}

pub fn background(path: &str, analysis: &Analysis) -> Checked {
    not_negative(path, &[("startingStep", analysis.starting_step)])?;
    block(path, analysis)
}

fn block(path: &str, analysis: &Analysis) -> Checked {
    at_most(&format!("{path}.templates"), analysis.templates.len(), MAX_TEMPLATES)?;
    for (index, template) in analysis.templates.iter().enumerate() {
        object_name(&format!("{path}.templates[{index}].templateName"), &template.template_name)?;
    }
    let key = keys::WARM_UP;
    let warm_up = analysis.analysis_run_metadata.as_ref().and_then(|it| it.annotations.get(key));
    if let Some(text) = warm_up {
        let field = format!("{path}.analysisRunMetadata.annotations[{key}]");
        parse_warm_up(text).map_err(|error| error.under(field))?;
    }
    let mut seen = BTreeSet::new();
    for (index, each) in analysis.args.iter().enumerate() {
        let (path, name) = (format!("{path}.args[{index}]"), quoted(&each.name));
        require!(!each.name.is_empty(), "{path}.name", "Required value", "name the argument");
        require!(
            seen.insert(&each.name),
            "{path}.name",
            "Duplicate value: {name}",
            "pass each argument once"
        );
        source(&format!("{path}.valueFrom"), each)?;
    }
    Ok(())
}

fn source(path: &str, arg: &CallerArg) -> Checked {
    let Some(from) = &arg.value_from else { return Ok(()) };
    require!(
        from.pod_template_hash_value.is_some() != from.field_ref.is_some(),
        "{path}",
        "Invalid value: must have one source",
        "set either podTemplateHashValue or fieldRef",
    );
    let Some(field) = &from.field_ref else { return Ok(()) };
    let value = quoted(&field.field_path);
    require!(!field.field_path.is_empty(), "{path}.fieldRef.fieldPath", "Required value", "name a field");
    require!(
        FieldPath::parse(&field.field_path).is_some(),
        "{path}.fieldRef.fieldPath",
        "Invalid value: {value}: Analyses arguments must refer to valid object metadata supported by downwardAPI",
        "use metadata.name, metadata.namespace, metadata.uid, metadata.labels['key'] or metadata.annotations['key']",
    );
    Ok(())
}
