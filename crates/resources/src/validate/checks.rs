//! The small checks that the others are built from.

use crate::{IntOrString, SpecError, spec_error::quoted};

pub const CANARY: &str = "spec.strategy.canary";

pub(crate) const ROUTING: &str = "spec.strategy.canary.trafficRouting";

pub(crate) type Checked = Result<(), SpecError>;

/// Returns a [`SpecError`] unless the condition holds. The field, the cause and the fix are format strings.
macro_rules! require {
    ($holds:expr, $path:literal, $cause:literal, $fix:literal $(,)?) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::SpecError::new(
                format_args!($path),
                format_args!($cause),
                format_args!($fix),
            ));
        }
    };
}
pub(crate) use require;

pub fn not_negative(parent: &str, fields: &[(&str, Option<i32>)]) -> Checked {
    for (field, number) in fields {
        let number = number.unwrap_or(0);
        require!(
            number >= 0,
            "{parent}.{field}",
            "Invalid value: {number}: must be greater than or equal to 0",
            "write 0 or more",
        );
    }
    Ok(())
}

pub fn pod_count(path: &str, written: Option<&IntOrString>) -> Checked {
    let Some(written) = written else { return Ok(()) };
    let value = quoted(&written.to_string());
    require!(
        written.pods_of(100).is_some(),
        "{path}",
        "Invalid value: {value}",
        "write a number of pods such as 2, or a percentage such as 25%",
    );
    Ok(())
}

pub(crate) fn at_most(path: &str, count: usize, limit: usize) -> Checked {
    require!(count <= limit, "{path}", "Too many: {count}", "keep to at most {limit}");
    Ok(())
}

/// Refuses the first of `fields` that is set.
pub fn supported(parent: &str, fields: &[(&str, &crate::Unsupported)], fix: &str) -> Checked {
    for (field, value) in fields {
        require!(value.is_none(), "{parent}.{field}", "Sluice does not support {field}", "{fix}");
    }
    Ok(())
}

pub(crate) fn object_name(path: &str, name: &str) -> Checked {
    let value = quoted(name);
    require!(!name.is_empty(), "{path}", "Required value", "name the object");
    require!(
        name.len() <= 253 && name.split('.').all(is_dns_word),
        "{path}",
        "Invalid value: {value}: no object can have this name",
        "use at most 253 lower-case letters, digits, '-' and '.'",
    );
    Ok(())
}

pub(crate) fn is_dns_word(word: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !word.is_empty() && word.trim_matches('-') == word && word.chars().all(is_allowed)
}
