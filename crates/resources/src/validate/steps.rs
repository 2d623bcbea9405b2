//! Canary steps, and what Istio's webhook would refuse in the routes that they set.

use super::{Problem, Verdict, analysis, at_most, canary::CANARY, not_negative, quoted, re2, require};
use crate::{CanaryStrategy, HeaderRoute, MirrorRoute, Step, StringMatch, duration, parse_duration};

const MAX_STEPS: usize = 1000;
/// Istio's limit.
const MAX_REGEX_BYTES: usize = 1024;
const PSEUDO_HEADERS: [&str; 5] = [":method", ":scheme", ":authority", ":path", ":status"];

pub fn all(canary: &CanaryStrategy) -> Verdict {
    at_most(&format!("{CANARY}.steps"), canary.steps.len(), MAX_STEPS)?;
    (0..)
        .zip(&canary.steps)
        .try_for_each(|(index, each)| step(&format!("{CANARY}.steps[{index}]"), each, canary))
}

fn step(path: &str, step: &Step, canary: &CanaryStrategy) -> Verdict {
    let actions = step.written_actions();
    if actions.len() != 1 {
        let fault =
            "Step must have one of the following set: experiment, setWeight, setCanaryScale, plugin or pause";
        let fix = match actions.as_slice() {
            [] => "give it an action, such as `pause: {}`, or remove it".into(),
            several => format!("give {} a step each", several.join(" and ")),
        };
        return Err(Problem::new(path, fault, fix));
    }
    let path = &format!("{path}.{}", actions.concat());
    if let Some(action) = step.unsupported() {
        let fault = format!("Sluice does not support {action} steps");
        return Err(Problem::new(path, fault, "remove the step, or put a pause in its place"));
    }
    let routed_only = [
        ("SetCanaryScale requires TrafficRouting to be set", step.set_canary_scale.is_some()),
        ("SetHeaderRoute requires TrafficRouting, supports Istio", step.set_header_route.is_some()),
        ("SetMirrorRoute requires TrafficRouting, supports Istio", step.set_mirror_route.is_some()),
    ];
    for (fault, is_set) in routed_only {
        require!(
            !is_set || canary.traffic_routing.is_some(),
            "{path}",
            "{fault}",
            "add trafficRouting.istio, or remove the step",
        );
    }
    let is_readable = step.action().is_some();
    if let Some(weight) = step.set_weight {
        require!(
            is_readable,
            "{path}",
            "Invalid value: {weight}: SetWeight needs to be between 0 and 100",
            "write the canary's percentage of the traffic",
        );
    }
    if let Some(duration) = step.pause.as_ref().and_then(|pause| pause.duration.as_ref())
        && !is_readable
    {
        return Err(pause_length(path, &duration.to_string()));
    }
    if let Some(gate) = &step.analysis {
        require!(
            !gate.templates.is_empty(),
            "{path}.templates",
            "Required value",
            "name an AnalysisTemplate"
        );
        analysis::gate(path, gate)?;
    }
    if let Some(scale) = &step.set_canary_scale {
        percentage(&format!("{path}.weight"), scale.weight)?;
        not_negative(path, &[("replicas", scale.replicas)])?;
        require!(is_readable, "{path}", "Required value", "set weight, replicas or matchTrafficWeight: true");
    }
    if let Some(route) = &step.set_header_route {
        managed(path, &route.name, canary)?;
        header_route(path, route)?;
    }
    if let Some(route) = &step.set_mirror_route {
        managed(path, &route.name, canary)?;
        mirror_route(path, route)?;
    }
    Ok(())
}

fn pause_length(path: &str, text: &str) -> Problem {
    let (cause, fix) = if text.starts_with('-') {
        (
            "Duration needs to be greater than 0".to_owned(),
            "write seconds, or a duration such as 30s or 1h30m",
        )
    } else if parse_duration(text).is_some() || text.parse::<u128>().is_ok() {
        ("it is too long".to_owned(), "keep it under 68 years, or remove it to wait for a promotion")
    } else {
        duration::cause_and_fix(text)
    };
    Problem::new(
        format_args!("{path}.duration"),
        format_args!("Invalid value: {}: {cause}", quoted(text)),
        fix,
    )
}

fn managed(path: &str, name: &str, canary: &CanaryStrategy) -> Verdict {
    let value = quoted(name);
    require!(!name.is_empty(), "{path}.name", "Required value", "name one of trafficRouting.managedRoutes");
    require!(
        canary.managed_routes().next().is_some(),
        "{path}.name",
        "Rollout has missing field 'spec.strategy.canary.trafficRouting.managedRoutes'",
        "add it, and list {value} there",
    );
    require!(
        canary.managed_routes().any(|listed| listed == name),
        "{path}.name",
        "Steps define a route that does not exist in spec.strategy.canary.trafficRouting.managedRoutes",
        "list {value} there",
    );
    Ok(())
}

fn header_route(path: &str, route: &HeaderRoute) -> Verdict {
    for (index, rule) in route.matches.iter().enumerate() {
        header_name(&format!("{path}.match[{index}].headerName"), &rule.header_name)?;
        string_match(&format!("{path}.match[{index}].headerValue"), &rule.header_value)?;
    }
    Ok(())
}

fn mirror_route(path: &str, route: &MirrorRoute) -> Verdict {
    for (index, rule) in route.matches.iter().enumerate() {
        for (field, matcher) in [("method", &rule.method), ("path", &rule.path)] {
            matcher
                .iter()
                .try_for_each(|matcher| string_match(&format!("{path}.match[{index}].{field}"), matcher))?;
        }
        for (name, matcher) in &rule.headers {
            let path = format!("{path}.match[{index}].headers[{name}]");
            header_name(&path, name)?;
            string_match(&path, matcher)?;
        }
    }
    percentage(&format!("{path}.percentage"), route.percentage)
}

fn percentage(path: &str, number: Option<i32>) -> Verdict {
    let number = number.unwrap_or(0);
    require!(
        (0..=100).contains(&number),
        "{path}",
        "Invalid value: {number}",
        "write a percentage between 0 and 100"
    );
    Ok(())
}

fn header_name(path: &str, name: &str) -> Verdict {
    let is_token = name.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c));
    let value = quoted(name);
    require!(!name.is_empty(), "{path}", "header name cannot be empty", "name the header");
    require!(
        is_token || PSEUDO_HEADERS.contains(&name),
        "{path}",
        "Invalid value: {value}: not a valid header name",
        "use letters, digits, '-' and '_'",
    );
    Ok(())
}

fn string_match(path: &str, matcher: &StringMatch) -> Verdict {
    let values = [&matcher.exact, &matcher.prefix, &matcher.regex].into_iter().flatten().count();
    require!(
        values > 0,
        "{path}",
        "StringMatch value missed, match value must have one of the following: exact, regex, prefix",
        "set one to a text that is not empty",
    );
    require!(
        values == 1,
        "{path}",
        "StringMatch match value must have exactly one of the following: exact, regex, prefix",
        "keep one",
    );
    let Some(regex) = &matcher.regex else { return Ok(()) };
    let bytes = regex.len();
    require!(
        bytes <= MAX_REGEX_BYTES,
        "{path}.regex",
        "Too long: {bytes} bytes",
        "keep it to the {MAX_REGEX_BYTES} that Istio allows",
    );
    re2::check(regex).map_err(|cause| {
        let fault = format!("Invalid value: {}: {cause}", quoted(regex));
        Problem::new(format_args!("{path}.regex"), fault, "write it in RE2 syntax, which Istio uses")
    })
}
