//! Replies that must not be taken at their word.

use axum::response::Html;

use super::*;

async fn answered(fields: serde_json::Value) -> Result<Answer, String> {
    let mut body = json!({"status": "success", "data": {"resultType": "scalar", "result": [1, "0.5"]}});
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    query(&Server::start(move |_| body.to_string()).url, "", None).await
}

#[tokio::test]
async fn a_partial_answer_is_no_reading_but_one_with_advice_is() {
    let advice = [
        "PromQL info: metric might not be a counter",
        "PromQL warning: b",
        "2 more warning annotations omitted",
    ];
    let whole = answered(json!({"warnings": advice, "isPartial": false})).await;
    assert_eq!(whole, Ok(Answer::Reading(Reading::Scalar(0.5), advice.map(String::from).into())));

    let store = "receive series from Addr: store-1:10901: connection refused";
    let partial = answered(json!({"warnings": [advice[0], store]})).await;
    assert!(
        matches!(&partial, Ok(Answer::Objection { summary, words }) if summary.contains("partial") && words == store),
        "{partial:?}"
    );
    assert_fails(answered(json!({"isPartial": true})).await, "the answer is partial");
}

#[tokio::test]
async fn series_keep_their_labels_and_times() {
    let result = json!([
        {"metric": {"__name__": "up", "pod": "a", "zone": "x"}, "values": [[1, "1"], [2.5, "+Inf"]]},
        {"values": [[1, "3"]]},
    ]);
    let answer = answered(json!({"data": {"resultType": "matrix", "result": result}})).await;
    let Ok(Reading::Series(all)) = answer.map(reading) else { panic!("the answer has no series") };
    let found: Vec<_> = all.into_iter().map(|series| (series.labels.to_string(), series.points)).collect();
    let at = |milliseconds| Timestamp::from_millisecond(milliseconds).unwrap();
    let want = [
        (r#"up{pod="a", zone="x"}"#.to_owned(), vec![(at(1000), 1.0), (at(2500), f64::INFINITY)]),
        ("{}".to_owned(), vec![(at(1000), 3.0)]),
    ];
    assert_eq!(found, want);
}

#[tokio::test]
async fn a_page_is_told_from_plain_text() {
    let server = Server::start(|seen| match seen.line.as_str() {
        "GET /unlabelled" => "<!DOCTYPE html>".into_response(),
        "GET /fragment" => Html("<p>Sign in").into_response(),
        "GET /xml" => "<state>up</state>".into_response(),
        "GET /slash" => Redirect::to("/slash/").into_response(),
        "GET /locked" => Redirect::to("/login").into_response(),
        _ => Html("ok").into_response(),
    });
    let page = |text: &str| Ok(Reading::Page { text: text.to_owned(), was_redirected: false });
    for (path, want) in [
        ("unlabelled", page("<!DOCTYPE html>")),
        ("fragment", page("<p>Sign in")),
        ("xml", text("<state>up</state>")),
        ("slash", text("ok")),
        ("locked", redirected("ok")),
    ] {
        assert_eq!(get(&allowing(""), &format!("{}/{path}", server.url), "").await, want, "{path}");
    }
}

#[tokio::test]
async fn the_limit_on_values_counts_all_matches_and_no_text() {
    let server = Server::start(|_| {
        json!({"most": vec![json!([]); 99_999], "lists": vec![[0]; 50_001], "text": "\",[".repeat(100_000)})
            .to_string()
    });
    let http = allowing("");
    for path in ["jsonPath: '{.most}'", "jsonPath: '{.text}'"] {
        assert!(get(&http, &server.url, path).await.is_ok(), "{path}");
    }
    assert_fails(get(&http, &server.url, "jsonPath: '{.lists[*]}'").await, "more than 100000 values");
}
