//! What a release's page shows of the past: steps, runs, who did what, and what differs between revisions.

use anyhow::Result;
use axum::{Json, Router, routing::get};
use serde_json::json;

use super::browsing::{browse, confirm, fits_a_phone, serve};
use crate::{
    browser::Browser,
    cluster::Dashboard,
    scene::{Manifest, Scene, image, yaml},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![Scenario::new(the_page_shows_what_was_skipped_and_stopped_and_by_whom)]
}

fn act(browser: &Browser, offer: &str, reason: &str) -> Result<()> {
    // ChromeDriver does not scroll to a button that is only hidden under the top bar.
    browser.evaluate("scrollTo(0, 0)", json!([]))?;
    browser.click(&format!("[data-offer={offer}]"))?;
    browser.fill("#reason", reason)?;
    browser.click("#confirm")?;
    browser.lists("dialog", &[])
}

fn steps_are(s: &Scene, browser: &Browser, marks: [&str; 4]) -> Result<()> {
    let titles = "return [...document.querySelectorAll('#steps li')].map((it) => it.title)";
    s.find(&format!("the steps to be {marks:?}"), || {
        Ok((browser.evaluate(titles, json!([]))? == json!(marks)).then_some(()))
    })
}

fn the_page_shows_what_was_skipped_and_stopped_and_by_whom(s: &Scene) -> Result<()> {
    const MARKUP: &str = "<b>too slow</b>";
    let series = async || Json([0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.31]);
    let (address, _endpoint) = serve(Router::new().route("/", get(series)))?;
    let template = |name: &str, fields: &str| {
        yaml(&format!(
            "{{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {{name: {name}}},
              spec: {{metrics: [{{name: {name}, provider: {{web: {{url: 'http://{address}'}}}}, {fields}}}]}}}}"
        ))
    };
    let tolerant =
        "interval: 1s, failureLimit: 1000, successCondition: 'len(result) == 0 || all(result, # < 0.05)'";
    let objects = vec![template("gate", "initialDelay: 1h"), template("error-rate", tolerant)];
    let manifest = Manifest::subsets().canary("analysis: {templates: [{templateName: error-rate}]}").steps(
        "[{setWeight: 50}, {analysis: {templates: [{templateName: gate}]}}, {pause: {}}, {setWeight: 80}]",
    );
    s.start(&Manifest { objects }.and(manifest))?;
    s.annotate("Rollout", "web", "kubernetes.io/change-cause", Some("a faster cart"))?;
    s.deploy("v2")?;
    let dashboard = Dashboard::local(&s.cluster.plane, &[])?;
    let browser = browse(s, &format!("{}#/rollouts/{}/web", dashboard.printed_url(1)?, s.namespace()))?;

    browser.shows(".run", &["Step 2", "Running"])?;
    browser.shows("#message", &["error-rate 0.01 to 0.31, limit 0.05"])?;
    let above = "const line = document.querySelector('.chart .threshold');
                 return [...document.querySelectorAll('.chart circle')].some((it) => it.cy.baseVal.value < line.y1.baseVal.value)";
    assert_eq!(browser.evaluate(above, json!([]))?, true, "the ninth series is drawn above its limit");

    act(&browser, "promote", "the gate is broken")?;
    steps_are(s, &browser, ["done", "skipped", "under way", "to come"])?;
    browser.shows(".run summary", &["Step 2", "Skipped"])?;
    s.paused("v2", 2)?;
    s.edit_spec("paused: true")?;
    browser.shows("#why", &["spec.paused is set", "pauses until a person promotes it"])?;
    confirm(&browser, "promote", "It does not end")?;
    browser.lists("dialog", &[])?;
    browser.shows("#why", &["Step 3 pauses until a person promotes it To go on now"])?;

    act(&browser, "abort", MARKUP)?;
    steps_are(s, &browser, ["done", "skipped", "stopped here", "not reached"])?;
    browser.shows(".run summary", &["Background", "Stopped"])?;
    browser.shows(".metric header", &["error-rate", "Stopped"])?;
    let user = browser.shows("#user", &[])?;
    let acts = [format!("Skipped step 2 by {user}: the gate is broken"), format!("by {user}: {MARKUP}")];
    browser.shows(
        ".attempt",
        &["Revision 2 aborted at step 3 of 4", &image("v2"), "a faster cart", &acts[0], &acts[1]],
    )?;
    browser.lists("main b", &[])?;
    s.cli_says("get web", &["Skipped", "stopped at step 3"])?;
    fits_a_phone(&browser)?;

    browser.click("[data-compare='2']")?;
    browser.shows(
        "#diff li",
        &["containers[web].image", &format!("− {}", image("v1")), &format!("+ {}", image("v2"))],
    )?;
    browser.click("#close")?;

    // Revision 2 comes back as revision 4, and its runs keep their number and their place.
    s.deploy("v3")?;
    browser.shows(".run summary", &["Step 2 · revision 3"])?;
    confirm(&browser, "undo-2", "aborted")?;
    browser.shows(".run summary", &["Step 2 · revision 4"])?;
    let runs = browser.texts(".run > summary small")?;
    let numbers: Vec<_> = runs.iter().filter_map(|it| it.split("revision ").nth(1)?.get(..1)).collect();
    assert_eq!(numbers, ["4", "4", "3", "3", "2", "2"]);

    act(&browser, "promote-full", "")?;
    steps_are(s, &browser, ["done", "skipped", "skipped", "skipped"])?;
    browser.shows(".attempt", &["Revision 4 promoted in full", "Undone by"])?;
    s.finished("v2")?;
    browser.ensure_no_error()
}
