//! The errors of Istio's validating webhook in current releases, with its texts. Warnings are left out.

mod matches;
mod names;

use serde_json::{Value, json};
use sluice_resources::{
    Destination, DestinationRuleSpec, Kind, Object, Rest, Route, RoutingObject, VirtualServiceSpec,
    WeightedDestination,
};

/// Judges a whole object as the API server sends it. Kinds that are not Istio's pass.
pub fn check(kind: Kind, object: &Value) -> Result<(), String> {
    if !matches!(kind, Kind::VirtualService | Kind::DestinationRule) {
        return Ok(());
    }
    let spec = object.get("spec").cloned().unwrap_or_else(|| json!({}));
    let decoded = Object::decode(kind, &json!({"spec": spec})).map_err(|error| {
        let error = error.to_string();
        let text = match error.strip_prefix("missing field ") {
            Some("`destination`") => "destination is required",
            Some("`host`") => "empty domain name not allowed",
            Some("`name`") => "subset name cannot be empty",
            _ => &error,
        };
        format!("configuration is invalid: {text}")
    })?;
    check_object(&decoded)
}

/// As [`check`], for a decoded object.
pub fn check_object(object: &Object) -> Result<(), String> {
    let mut faults = Faults::default();
    match object {
        Object::Routing(RoutingObject::VirtualService(service)) => faults.virtual_service(&service.spec),
        Object::Routing(RoutingObject::DestinationRule(rule)) => faults.destination_rule(&rule.spec),
        _ => {}
    }
    match faults.0.as_slice() {
        [] => Ok(()),
        [only] => Err(format!("configuration is invalid: {only}")),
        all => Err(format!(
            "configuration is invalid: {} errors occurred:\n\t* {}",
            all.len(),
            all.join("\n\t* ")
        )),
    }
}

#[derive(Default)]
struct Faults(Vec<String>);

/// Records a fault if the condition holds. The text is formatted only then.
macro_rules! refuse {
    ($faults:expr, $condition:expr, $($text:tt)+) => {
        if $condition {
            $faults.0.push(format!($($text)+));
        }
    };
}
use refuse;

impl Faults {
    fn virtual_service(&mut self, spec: &VirtualServiceSpec) {
        let hosts = list(&spec.rest, "hosts");
        let is_delegate = hosts.is_empty();
        let not_for_delegates = [
            ("gateways", list(&spec.rest, "gateways").len()),
            ("tls route", spec.tls.len()),
            ("tcp route", spec.tcp.len()),
        ];
        for (part, count) in not_for_delegates {
            refuse!(self, is_delegate && count > 0, "delegate virtual service must have no {part} specified");
        }
        hosts.iter().filter_map(Value::as_str).for_each(|host| self.domain(host));
        let routes = spec.http.len() + spec.tls.len() + spec.tcp.len();
        refuse!(self, routes == 0, "http, tcp or tls must be provided in virtual service");
        spec.http.iter().for_each(|route| self.http_route(route, is_delegate));
        spec.tls.iter().for_each(|route| self.tls_route(route, hosts));
        for route in &spec.tcp {
            refuse!(self, route.destinations().is_empty(), "TCP route is required");
            self.destinations(route.destinations());
        }
    }

    fn http_route(&mut self, route: &Route, in_delegate: bool) {
        let has = |field| route.rest.get(field).is_some_and(|value| !value.is_null());
        let (routes, redirects, answers) =
            (!route.destinations().is_empty(), has("redirect"), has("directResponse"));
        if has("delegate") {
            let name = route.name.as_deref().unwrap_or_default();
            refuse!(self, in_delegate, "delegate HTTP route cannot contain delegate");
            refuse!(self, routes, "root HTTP route {name} must not specify route");
            refuse!(self, redirects, "root HTTP route {name} must not specify redirect");
        } else {
            let acts = routes || redirects || answers;
            refuse!(self, !acts, "HTTP route, redirect or direct_response is required");
            refuse!(self, routes && redirects, "HTTP route cannot contain both route and redirect");
            refuse!(self, routes && answers, "HTTP route cannot contain both route and direct_response");
        }
        route.matches.iter().flatten().for_each(|entry| self.http_match(entry));
        self.destinations(route.destinations());
        self.mirrors(route);
    }

    fn mirrors(&mut self, route: &Route) {
        route.mirror.iter().for_each(|mirror| self.destination(mirror));
        self.percentage("mirror_percentage", route.rest.get("mirrorPercentage"));
        let percent = route.rest.get("mirrorPercent").and_then(Value::as_u64).unwrap_or(0);
        refuse!(self, percent > 100, "mirror_percent must have a max value of 100 (it has {percent})");
        let mirrors = list(&route.rest, "mirrors");
        let both = route.mirror.is_some() && !mirrors.is_empty();
        refuse!(self, both, "HTTP route cannot contain both mirror and mirrors");
        for mirror in mirrors {
            match serde_json::from_value(mirror["destination"].clone()) {
                Ok(destination) => self.destination(&destination),
                Err(_) => self.0.push("destination is required for mirrors".to_owned()),
            }
            self.percentage("mirror percentage", mirror.get("percentage"));
        }
    }

    fn percentage(&mut self, field: &str, percentage: Option<&Value>) {
        let value = percentage.and_then(|percentage| percentage["value"].as_f64()).unwrap_or(0.0);
        refuse!(self, value > 100.0, "{field} must have a max value of 100 (it has {value:.6})");
        refuse!(self, value < 0.0, "{field} must have a min value of 0 (it has {value:.6})");
    }

    fn tls_route(&mut self, route: &Route, hosts: &[Value]) {
        let entries = route.matches.as_deref().unwrap_or_default();
        refuse!(self, entries.is_empty(), "TLS route must have at least one match condition");
        let hosts = || hosts.iter().filter_map(Value::as_str);
        for entry in entries {
            let names = list(entry, "sniHosts");
            refuse!(self, names.is_empty(), "TLS match must have at least one SNI host");
            for name in names.iter().filter_map(Value::as_str) {
                refuse!(
                    self,
                    !hosts().any(|host| names::covers(host, name)),
                    "SNI host {name:?} is not a compatible subset of any of the virtual service hosts: [{}]",
                    hosts().collect::<Vec<_>>().join(", ")
                );
            }
        }
        refuse!(self, route.destinations().is_empty(), "TLS route is required");
        self.destinations(route.destinations());
    }

    fn destinations(&mut self, destinations: &[WeightedDestination]) {
        let mut total = 0;
        for weighted in destinations {
            self.destination(&weighted.destination);
            let weight = weighted.weight.unwrap_or(0);
            refuse!(self, weight < 0, "weight {weight} < 0");
            total += i64::from(weight);
        }
        refuse!(self, destinations.len() > 1 && total == 0, "total destination weight = 0");
    }

    fn destination(&mut self, destination: &Destination) {
        refuse!(self, destination.host == "*", "invalid destination host *");
        self.domain(&destination.host);
        destination.subset.iter().filter(|name| !name.is_empty()).for_each(|name| self.subset_name(name));
        if let Some(port) = destination.rest.get("port").filter(|port| !port.is_null()) {
            let number = port["number"].as_i64().unwrap_or(0);
            refuse!(
                self,
                !(1..=65535).contains(&number),
                "port number {number} must be in the range 1..65535"
            );
        }
    }

    fn destination_rule(&mut self, spec: &DestinationRuleSpec) {
        self.domain(&spec.host);
        for (index, subset) in spec.subsets.iter().enumerate() {
            self.subset_name(&subset.name);
            let repeated = spec.subsets[..index].iter().any(|earlier| earlier.name == subset.name);
            refuse!(self, repeated, "duplicate subset names: {}", subset.name);
            subset.labels.iter().for_each(|(key, value)| self.label(key, value));
        }
    }
}

/// A list among the fields that Sluice passes through. Absent is empty.
pub(crate) fn list<'a>(fields: &'a Rest, name: &str) -> &'a [Value] {
    fields.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
