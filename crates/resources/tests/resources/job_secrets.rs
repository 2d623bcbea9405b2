//! A Secret argument reaches a Job by reference, or the Job is refused.

use serde_json::{Value, json};
use sluice_resources::{AnalysisRunSpec, AnalysisTemplate, Provider};

use crate::yaml;

fn spec(job: &Value) -> Value {
    let args = yaml("[{name: user, value: me}, {name: token, valueFrom: {secretKeyRef: {name: s, key: k}}}]");
    json!({"args": args, "metrics": [{"name": "m", "provider": {"job": job}}]})
}

fn planned(job: &Value) -> Result<Value, String> {
    let spec: AnalysisRunSpec = serde_json::from_value(spec(job)).expect("the spec should decode");
    let Provider::Job(job) = spec.plan()?.remove(0).spec.provider else { panic!("it has another provider") };
    Ok(job.spec["template"]["spec"].clone())
}

fn job_of(pod: Value) -> Value {
    json!({"spec": {"template": {"spec": pod}}})
}

#[test]
fn env_values_commands_and_args_refer_to_the_secret() {
    let written = "
        initContainers: [{args: ['--token={{args.token}}']}]
        containers:
          - env: [{name: TOKEN, value: '{{ args.token }}'}]
          - env: [{name: URL, value: 'db://{{args.user}}:{{args.token}}@db'}]
            command: ['{{args.token}}']
          - {image: '{{args.user}}'}";
    let wanted = "
        initContainers: [{args: ['--token=$(SLUICE_SECRET_1)'], env: [{name: SLUICE_SECRET_1, FROM}]}]
        containers:
          - env: [{name: TOKEN, FROM}]
          - env: [{name: SLUICE_SECRET_1, FROM}, {name: URL, value: 'db://me:$(SLUICE_SECRET_1)@db'}]
            command: ['$(SLUICE_SECRET_1)']
          - {image: me}";
    let wanted = wanted.replace("FROM", "valueFrom: {secretKeyRef: {name: s, key: k}}");
    assert_eq!(planned(&job_of(yaml(written))), Ok(yaml(&wanted)));
}

#[test]
fn a_dollar_sign_before_the_secret_does_not_swallow_it() {
    for (written, wanted) in [
        ("out=$(curl -u @) $HOME", "out=$$(curl -u @) $HOME"),
        ("$(POD) $(date) $x @", "$(POD) $(date) $x @"),
        ("$@", "$$@"),
        ("$$@ $$(@)", "$$@ $$(@)"),
        ("$(a $(b @) @)", "$$(a $$(b @) @)"),
    ] {
        let pod = json!({"containers": [{"args": [written.replace('@', "{{args.token}}")]}]});
        let pod = planned(&job_of(pod)).unwrap();
        assert_eq!(pod["containers"][0]["args"][0], wanted.replace('@', "$(SLUICE_SECRET_1)"));
    }
}

#[test]
fn any_other_place_is_refused_by_name_in_a_template_and_in_a_run() {
    let container = |fields: &str| job_of(json!({"containers": [yaml(fields)]}));
    for (job, path) in [
        (container("image: 'app:{{args.token}}'"), "containers[0].image"),
        (container("env: [{name: '{{args.token}}', value: a}]"), "containers[0].env[0].name"),
        (container("livenessProbe: {exec: {command: ['{{args.token}}']}}"), "livenessProbe.exec.command[0]"),
        (
            yaml("{metadata: {annotations: {a: '{{args.token}}'}}, spec: {parallelism: 1}}"),
            "job.metadata.annotations.a",
        ),
        (yaml("{metadata: {labels: {'{{args.token}}': a}}, spec: {parallelism: 1}}"), "job.metadata.labels"),
    ] {
        let template = AnalysisTemplate::from_json(&json!({"metadata": {"name": "t"}, "spec": spec(&job)}));
        for problem in [template.unwrap().problem().unwrap().to_string(), planned(&job).unwrap_err()] {
            assert!(problem.contains(&format!("{path}: a Secret argument")), "{problem}");
        }
    }
}
