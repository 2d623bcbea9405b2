//! Finds the conditions, paths and range bounds of a metric that could never be evaluated.

use jiff::Timestamp;
use sluice_expr::{Expression, JsonPath};

use super::{MetricSpec, Provider, placeholders};

/// Whether a range's bound is a time does not depend on the clock.
const SOME_TIME: Timestamp = Timestamp::constant(1_700_000_000, 0);

impl MetricSpec {
    /// Each starts with the path of a field below the metric.
    pub fn expression_faults(&self) -> Vec<String> {
        let condition = |source: &str| fault(source, |source| Expression::parse(source).map(drop));
        let bound = |source: &str| fault(source, |source| sluice_expr::time(source, SOME_TIME).map(drop));
        let mut faults = vec![
            ("successCondition", condition(&self.success_condition)),
            ("failureCondition", condition(&self.failure_condition)),
        ];
        match &self.provider {
            // A Job's conditions are never evaluated.
            Provider::Job(_) => faults.clear(),
            Provider::Web(web) if placeholders::are_in(&web.json_path) => {}
            Provider::Web(web) => {
                faults.push(("provider.web.jsonPath", JsonPath::parse(&web.json_path).err()))
            }
            Provider::Prometheus(prometheus) => {
                if let Some(range) = &prometheus.range_query {
                    faults.push(("provider.prometheus.rangeQuery.start", bound(&range.start)));
                    faults.push(("provider.prometheus.rangeQuery.end", bound(&range.end)));
                }
            }
        }
        faults.into_iter().filter_map(|(field, fault)| Some(format!("{field}: {}", fault?))).collect()
    }
}

fn fault(source: &str, check: impl Fn(&str) -> Result<(), sluice_expr::Error>) -> Option<String> {
    if source.trim().is_empty() {
        return None;
    }
    if !placeholders::are_in(source) {
        return check(source).err().map(|error| error.to_string());
    }
    // An argument may bring any syntax, so only a name that is unknown whatever it brings is a sure fault.
    let [first, second] = ["1", "result"].map(|value| {
        let filled = placeholders::fill_text(source, &mut |_| Some(value.to_owned())).ok()?;
        Expression::parse(&filled).err()?.unknown_name().map(String::from)
    });
    if first == second { first } else { None }
}
