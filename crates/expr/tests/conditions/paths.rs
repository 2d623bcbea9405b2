//! A web metric's `jsonPath`.

use serde_json::{Value, json, value::to_raw_value};
use sluice_expr::JsonPath;

fn matches(path: &str, reply: &Value) -> Result<Vec<Value>, String> {
    let mut found = Vec::new();
    JsonPath::parse(path)
        .map_err(|error| error.to_string())?
        .find(&to_raw_value(reply).expect("it is JSON"), |text| {
            serde_json::from_str(text).map(|it| found.push(it)).map_err(|error| error.to_string())
        })?;
    Ok(found)
}

fn first(path: &str) -> Result<Value, String> {
    let checks = json!([{"name": "a.b, (c)", "rate": 0.25}, {"name": "db", "rate": 0.75, "p99": {"ms": 7}}]);
    let reply = json!({"data": {"ok": true, "error-rate": 0.5, "app.io/v": "1", "200": 9, "none": null}, "checks": checks});
    matches(path, &reply)?.into_iter().next().ok_or("it matches nothing".to_owned())
}

#[test]
fn paths_are_read_as_kubectl_reads_them() {
    for (path, want) in [
        ("{$.data.ok}", json!(true)),
        (" { .data.ok } ", json!(true)),
        ("$.data.ok", json!(true)),
        ("{$.data.error-rate}", json!(0.5)),
        (r"{.data.app\.io/v}", json!("1")),
        ("{.data['app.io/v']}", json!("1")),
        ("{.data.200}", json!(9)),
        ("{.data.none}", json!(null)),
        ("{.checks[-1].p99.ms}", json!(7)),
        ("{.checks[*].rate}", json!(0.25)),
        ("{.checks[1:].rate}", json!(0.75)),
        ("{..ms}", json!(7)),
        (r#"{.checks[?(@.name=="a.b, (c)")].rate}"#, json!(0.25)),
        ("{.checks[?(@.rate > 0.5)].name}", json!("db")),
    ] {
        assert_eq!(first(path), Ok(want), "{path}");
    }
    for whole in ["", "{$}", "{.}", "{@}"] {
        assert_eq!(first(whole).unwrap()["data"]["ok"], true, "{whole}");
    }
}

#[test]
fn a_path_that_is_wrong_or_costly_says_so() {
    for (path, want) in [
        ("{$.data.nope}", "matches nothing"),
        ("{$.checks[2]}", "matches nothing"),
        ("{$.checks[}", "not understood"),
        ("{.a}{.b}", "not understood"),
        ("{range .checks[*]}{.name}{end}", "not understood"),
        ("{.checks[?($.checks[*])]}", "not understood"),
        ("{..*..*}", "at most 1 of '..'"),
        ("{[*,*,*][*,*,*]}", "at most 3 of ','"),
        ("{[?(((((@)))))]}", "at most 4 of '('"),
        (&".a".repeat(600), "longer than"),
    ] {
        assert!(first(path).unwrap_err().contains(want), "{path}: {:?}", first(path));
    }
}

#[test]
fn a_comparison_skips_the_items_that_lack_its_key() {
    let reply =
        json!({"list": [{"id": 1}, {"id": 2, "state": "up"}, {"id": 3, "state": "down", "want": "up"}, 4]});
    for (path, want) in [
        ("{.list[?(@.state != 'up')].id}", json!([3])),
        ("{..[?(@.state != 'up')].id}", json!([3])),
        ("{.list[?(@.state != @.want)].id}", json!([3])),
        ("{.list[?(@.state == @.want)].id}", json!([])),
        ("{.list[?(@.id == 1 || @.state != 'down')].id}", json!([1, 2])),
        ("{.list[?(@ == 4)]}", json!([4])),
        ("{.list[*].id}", json!([1, 2, 3])),
    ] {
        assert_eq!(matches(path, &reply).map(Value::from), Ok(want), "{path}");
    }
}
