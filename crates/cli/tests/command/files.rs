//! Manifests as people have them.

use std::fs;

use serde_json::{Value, json};

use crate::{Ran, edited, feed, rollout, run, sluice};

const CASE_3: &str = include_str!("../../../../examples/3-blank-deadline.yaml");
const PLAN: &str = "plan -f -";

fn objects() -> Vec<Value> {
    serde_saphyr::from_multiple(CASE_3).unwrap()
}

/// As `kubectl get` prints them in mid-update.
fn dump() -> Value {
    let mut items = objects();
    for item in &mut items {
        let live = json!({
            "name": "web", "namespace": "default", "uid": "1", "resourceVersion": "77", "creationTimestamp": null,
            "labels": {"argo-rollouts.argoproj.io/controller-instance-id": "blue"},
            "annotations": {"rollout.argoproj.io/revision": "9", "sluice.dev/hands-off": "true"},
        });
        (item["metadata"], item["status"]) = (live, json!({"abort": true, "stableRS": "abc", "newField": 1}));
        for subset in item.pointer_mut("/spec/subsets").and_then(Value::as_array_mut).into_iter().flatten() {
            subset["labels"]["rollouts-pod-template-hash"] = "abc".into();
        }
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

#[test]
fn every_form_of_a_file_gives_the_same_plan() {
    let unrelated = "---\napiVersion: v1\nkind: ConfigMap\ndata: {80: '{{ .Values.port }}'}\n\
                     ---\napiVersion: rollouts.kruise.io/v1beta1\nkind: Rollout\nmetadata: {name: web}\n";
    let anchored = edited(CASE_3, "matchLabels: {app: web}", "matchLabels: &labels {app: web}");
    let utf_16 = format!("\u{feff}{CASE_3}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [(&str, Vec<u8>); 11] = [
        ("CRLF and a byte-order mark", format!("\u{feff}{}", CASE_3.replace('\n', "\r\n")).into()),
        ("PowerShell's UTF-16", utf_16),
        (
            "helm template",
            CASE_3.replace("---\n", "---\n# Source: a.yaml\n\n---\n---\n# Source: b.yaml\n").into(),
        ),
        ("long comments", CASE_3.replace("spec:\n", &format!("spec:\n{}", "# a\n".repeat(99))).into()),
        ("unrelated kinds", format!("{CASE_3}{unrelated}").into()),
        (
            "anchors",
            edited(
                &anchored,
                "      labels: {app: web}\n",
                "      labels: {<<: *labels}\n      annotations:\n",
            )
            .into(),
        ),
        ("JSON lines", objects().iter().map(|it| format!("{it}\n")).collect::<String>().into()),
        ("jq's output", objects().iter().map(|it| format!("{it:#}\r\n")).collect::<String>().into()),
        ("a JSON array", json!(objects()).to_string().into()),
        ("JSON with tabs", format!("{:#}", dump()).replace("  ", "\t").into()),
        ("kubectl get -o yaml", serde_saphyr::to_string(&dump()).unwrap().into()),
    ];
    let clean = run(PLAN, CASE_3);
    assert!(clean.code == 0 && clean.text.contains("Peak:"), "{clean:?}");
    for (form, input) in forms {
        assert_eq!(run(PLAN, input), clean, "{form}");
    }
}

#[test]
fn a_folder_is_read_with_those_below_it() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    };
    for (object, name) in objects().iter().zip(["a.yaml", "b.YML", "deep/er/c.json", "deep/d.yaml"]) {
        write(name, &object.to_string());
    }
    ["README.md", ".git/x.yaml"].iter().for_each(|name| write(name, ": ["));
    write("values.yaml", "replicas: 3");
    let mut command = sluice("plan -f");
    command.arg(folder.path());
    assert_eq!(feed(command, ""), run(PLAN, CASE_3));
}

#[test]
fn a_finding_has_its_line_in_a_list_too() {
    let indented = rollout("canary:\n  steps:\n    - setWeight: 200").replace('\n', "\n  ");
    let Ran { text, .. } =
        run("lint -f -", format!("kind: List\nitems:\n- {indented}").replace('\n', "\r\n"));
    assert!(
        text.starts_with("<stdin>:15: error: Rollout web: spec.strategy.canary.steps[0].setWeight"),
        "{text}"
    );
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    let web = rollout("canary: {}");
    let bomb: String = (1..30)
        .map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)))
        .collect();
    let inputs = [
        ("nothing", String::new()),
        ("a chart", edited(&web, "replicas: 4", "replicas: {{ .Values.replicas }}")),
        ("a chart with quotes", edited(&web, "image: web", "image: '{{ .Values.image }}'")),
        ("a bare placeholder", edited(&web, "replicas: 4", "replicas: {{args.count}}")),
        ("a tab", edited(&web, "  replicas", "\treplicas")),
        ("a pasted space", edited(&web, "kind: ", "kind:\u{a0}")),
        ("a comment in JSON", "// web\n{\n  \"kind\": \"List\"\n}".to_owned()),
        ("an alias bomb", format!("a0: &a0 x\n{bomb}")),
        ("a wide alias bomb", format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(10_000))),
        ("deep nesting", format!("a: {}{}", "[".repeat(65), "]".repeat(65))),
        ("endless nesting", "[".repeat(100_000)),
        ("a huge file", "#".repeat((16 << 20) + 1)),
    ];
    let refusals = inputs.map(|(what, input)| {
        let Ran { code, text } = run(PLAN, input);
        assert_eq!(code, 1, "{what}: {text}");
        format!("{what}: {text}")
    });
    insta::assert_snapshot!(refusals.concat());
}

#[test]
fn control_characters_in_a_file_are_spelt_out() {
    let Ran { text, .. } = run("lint -f -", rollout(r#"canary: {"\e[2Jx": 1}"#));
    assert!(text.contains(r"canary.\u{1b}[2Jx: unknown field") && !text.contains('\x1b'), "{text:?}");
}

#[test]
fn a_json_stream_keeps_its_line_numbers() {
    let other = r#"{"apiVersion": "v1", "kind": "ConfigMap"}"#;
    for (last, error) in [
        (r#"{"apiVersion": "apps/v1", "kind": "Rollout"}"#, "Rollout: apiVersion"),
        (r#"{"kind": "Rollout" "spec": 1}"#, "not valid YAML or JSON"),
    ] {
        let Ran { text, .. } = run("lint -f -", format!("{other}{other}\n\n{last}\n"));
        assert!(text.starts_with(&format!("<stdin>:3: error: {error}")), "{text}");
    }
}

#[test]
fn a_kustomize_folder_must_be_built_first() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("prod")).unwrap();
    fs::write(folder.path().join("prod/kustomization.yaml"), "patches: [{path: web.yaml}]").unwrap();
    fs::write(folder.path().join("prod/web.yaml"), rollout("canary: {}")).unwrap();
    let lint = |path: &str| {
        let mut command = sluice(&format!("lint -f {path}"));
        command.current_dir(folder.path());
        feed(command, "")
    };
    for path in [".", "prod", "prod/kustomization.yaml"] {
        let Ran { code, text } = lint(path);
        assert!(
            code == 1 && text.contains("build it first") && text.contains("prod | sluice lint"),
            "{text}"
        );
    }
    assert_eq!(lint("prod/web.yaml").code, 0);
}

#[test]
fn an_error_names_the_helm_template_that_it_came_from() {
    let rendered = |strategy| {
        format!(
            "---\n# Source: shop/a.yaml\nkind: Secret\n---\n# Source: shop/web.yaml\n{}",
            rollout(strategy)
        )
    };
    let errors = |input: String| run(PLAN, input).text;
    for strategy in ["canary: {maxSurge: many}", "canary: a: b"] {
        let text = errors(rendered(strategy));
        assert!(
            text.starts_with("<stdin>:16: error: ") && text.ends_with(" (from shop/web.yaml)\n"),
            "{text}"
        );
    }
    let appended =
        errors(format!("# Source: shop/a.yaml\nkind: Secret\n---\n{}", rollout("canary: {maxSurge: many}")));
    assert!(appended.contains("error: ") && !appended.contains("shop/"), "{appended}");
}

#[test]
fn findings_are_limited_in_number_and_length_and_errors_are_kept() {
    let other = "{apiVersion: rollouts.kruise.io/v1, kind: Rollout}\n---\n".repeat(150);
    let input = other
        + &edited(
            &rollout("canary: {}"),
            "{name: web}\nspec",
            &format!("{{name: {}}}\nspec", "x".repeat(9999)),
        );
    let Ran { text, .. } = run("lint -f -", &input);
    let lines: Vec<_> = text.lines().collect();
    assert_eq!(
        lines[100..],
        ["and 51 more; `sluice lint -o json` lists them all", "1 object checked: 1 error, 150 warnings"]
    );
    assert!(
        lines[99].len() < 1000 && lines[99].ends_with("names are of a-z, 0-9, '-' and '.'"),
        "{}",
        lines[99]
    );
    assert_eq!(crate::data(&run("lint -o json -f -", &input)).as_array().map(Vec::len), Some(151));
}
