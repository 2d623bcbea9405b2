//! A web metric's `jsonPath`, which is in kubectl's dialect, as a query of RFC 9535.

use std::{iter::Peekable, str::Chars};

use jsonpath_rust::{
    parser::{model::JpQuery, parse_json_path},
    query::js_path_process,
};
use serde_json::Value;

const MOST_BYTES: usize = 1024;

/// Each of these multiplies the work of parsing or of searching.
const MOST_OF_EACH: [(&str, usize); 4] = [("..", 1), (",", 3), ("(", 4), ("?", 4)];

pub struct JsonPath {
    written: String,
    query: JpQuery,
}

impl JsonPath {
    pub fn parse(written: &str) -> Result<Self, String> {
        if written.len() > MOST_BYTES {
            return Err(format!("jsonPath is longer than {MOST_BYTES} bytes"));
        }
        let written = written.trim();
        let inner = written.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(written).trim();
        let (query, syntax) = standard(inner.strip_prefix(['$', '@']).unwrap_or(inner));
        if let Some((part, most)) =
            MOST_OF_EACH.iter().find(|(part, most)| syntax.matches(part).count() > *most)
        {
            return Err(format!(
                "jsonPath may hold at most {most} of '{part}'; let the condition do the rest"
            ));
        }
        let query = Some(query).filter(|_| !syntax.contains('$')).and_then(|it| parse_json_path(&it).ok());
        let invalid =
            || format!("jsonPath {written} is not understood; write one path such as {{$.data.ok}}");
        Ok(Self { query: query.ok_or_else(invalid)?, written: written.to_owned() })
    }

    pub fn is_whole(&self) -> bool {
        self.query.segments.is_empty()
    }

    pub fn first_in<'a>(&self, json: &'a Value) -> Result<&'a Value, String> {
        let found = js_path_process(&self.query, json).unwrap_or_default().into_iter().next();
        let missing = || format!("no data: jsonPath {} matches nothing in the reply", self.written);
        found.map(|it| it.val).ok_or_else(missing)
    }
}

/// Puts each name in brackets, as kubectl's may hold `-`, `/` and `\.`. Also returns all but names and strings.
fn standard(path: &str) -> (String, String) {
    let (mut query, mut syntax, mut rest) = (String::from("$"), String::new(), path.chars().peekable());
    while let Some(next) = rest.next() {
        syntax.push(next);
        match next {
            '\'' | '"' => {
                query.extend([next].into_iter().chain(rest.by_ref().take_while(|c| *c != next)).chain([next]))
            }
            // Names have been put in brackets, so this is a number's point.
            '.' if query.ends_with(|c: char| c.is_ascii_digit()) => query.push(next),
            '.' => {
                if rest.next_if_eq(&'.').is_some() {
                    query.push_str("..");
                    syntax.push('.');
                }
                syntax.push('_');
                match name(&mut rest).as_str() {
                    "" => {}
                    "*" => query.push_str("[*]"),
                    name => query.extend(["['", name, "']"]),
                }
            }
            _ => query.push(next),
        }
    }
    (query, syntax)
}

fn name(rest: &mut Peekable<Chars>) -> String {
    let mut name = String::new();
    while let Some(next) = rest.next_if(|c| !c.is_whitespace() && !".,[](){}<>=!&|'\"".contains(*c)) {
        name.extend(if next == '\\' { rest.next().filter(|c| !"'\\".contains(*c)) } else { Some(next) });
    }
    name
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn first(path: &str) -> Result<Value, String> {
        let checks =
            json!([{"name": "a.b, (c)", "rate": 0.25}, {"name": "db", "rate": 0.75, "p99": {"ms": 7}}]);
        let reply = json!({"data": {"ok": true, "error-rate": 0.5, "app.io/v": "1", "200": 9, "none": null}, "checks": checks});
        JsonPath::parse(path)?.first_in(&reply).cloned()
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
}
