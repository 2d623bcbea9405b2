//! Secrets reach the provider and nothing else.

use serde_json::json;
use sluice_controller::{Answer, Ask, Labels, Reading, Series};
use sluice_resources::{
    AnalysisPhase::{Error, Successful},
    Provider,
};

use crate::bench::{Bench, number};

const SECRET: &str = "hunter\"2/&é";

fn with_secret(metric: &str) -> Bench {
    let reference = |name| format!("{{name: {name}, valueFrom: {{secretKeyRef: {{name: {name}, key: k}}}}}}");
    Bench::new(&format!(
        "{{args: [{}, {}], metrics: [{{name: m, {metric}}}]}}",
        reference("token"),
        reference("unused")
    ))
}

fn found(value: &str) -> Result<Answer, String> {
    Ok(Answer::Secrets(vec![value.to_owned()]))
}

#[test]
fn a_secret_is_read_for_each_measurement_less_its_last_line_break() {
    let mut bench = with_secret("interval: 1m, provider: {web: {url: 'http://app.test/{{args.token}}'}}");
    for (value, want) in [("old\n", "http://app.test/old"), ("new\r\n", "http://app.test/new")] {
        let Ask::Secrets(asked) = bench.answer(found(value)).ask else { panic!("no Secret was asked for") };
        let Ask::Measure(provider, _) = bench.answer(number(1.0)).ask else { panic!("nothing was measured") };
        let Provider::Web(web) = *provider else { panic!("the endpoint was not asked") };
        assert_eq!((asked.len(), asked[0].name.as_str(), web.url.as_str()), (1, "token", want));
    }
    bench.answer(Err("Secret shop/token not found".to_owned()));
    let last = &bench.result().measurements[2];
    assert!(last.phase == Error && last.message.ends_with("Secret shop/token not found"), "{last:?}");
}

#[test]
fn no_status_or_span_shows_a_secret() {
    let reading = |reading, warning: &str| Ok(Answer::Reading(reading, vec![warning.to_owned()]));
    let series = |label: &str, value| Series {
        labels: Labels::new(&[("t".to_owned(), label.to_owned())].into()),
        points: vec![(jiff::Timestamp::UNIX_EPOCH, value)],
    };
    let answers = [
        Err(format!("bad token {SECRET}")),
        Err(format!("bad token {SECRET:?}")),
        Err("bad token hunter%222%2F%26%C3%A9".to_owned()),
        Err(format!("{}{SECRET}", "x".repeat(1018))),
        reading(Reading::Json(vec![json!({"echo": SECRET}).to_string()]), ""),
        reading(Reading::Series(vec![series("", 1.0), series("hunter", 2.0)]), ""),
        reading(Reading::Text(SECRET.to_owned()), SECRET),
        reading(Reading::Scalar(1.0), "hunter is no counter"),
        Ok(Answer::Objection { summary: "400".to_owned(), words: "unexpected 2 after hunter".to_owned() }),
    ];
    for condition in ["asInt(result) == 1", "result[0] == 1", "asInt(result[:6]) == 1", "{{args.token}}"] {
        for answer in answers.clone() {
            let provider = "provider: {prometheus: {query: 'up{t=\"{{args.token}}\"}'}}";
            let mut bench = with_secret(&format!(
                "consecutiveErrorLimit: 0, successCondition: '{condition}', {provider}"
            ));
            bench.answer(found(SECRET));
            bench.answer(answer);
            let shown = format!("{:?} {:?}", bench.status(), bench.observations);
            assert!(bench.status().phase.is_final() && !shown.contains("hunt"), "{shown}");
        }
    }
}

#[test]
fn a_condition_sees_the_secret_and_a_job_gets_a_reference_to_it() {
    let mut web = with_secret("successCondition: 'result == {{args.token}}', provider: {web: {url: u}}");
    web.answer(found("42"));
    web.answer(number(42.0));
    assert_eq!((web.status().phase, web.result().measurements[0].value.as_str()), (Successful, "*****"));

    let pod = "{containers: [{env: [{name: TOKEN, value: '{{args.token}}'}]}]}";
    let mut job = with_secret(&format!("provider: {{job: {{spec: {{template: {{spec: {pod}}}}}}}}}"));
    job.answer(found(SECRET));
    let by_reference =
        json!([{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "token", "key": "k"}}}]);
    assert_eq!(job.created[0]["spec"]["template"]["spec"]["containers"][0]["env"], by_reference);
    job.restart();
    job.end_job("m.1", "Failed");
    assert!(job.result().measurements[0].message.ends_with("failed: Why"), "{:?}", job.result());
}
