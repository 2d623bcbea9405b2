//! What the list and a release's page show while a release, Sluice or the dashboard itself is in trouble.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::Result;
use axum::{
    Json, Router,
    body::Body,
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
use jiff::Timestamp;
use serde_json::json;
use sluice_resources::keys;

use super::browsing::{browse, fits_a_phone, serve};
use crate::{
    browser::Browser,
    cluster::{Dashboard, Service, SluiceOptions},
    scene::{Example, Manifest, Scene, image, yaml},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(the_list_tells_the_truth_when_status_does_not),
        Scenario::new(the_page_outlasts_an_outage),
        Scenario::new(a_pause_that_analysis_holds_has_no_countdown),
        Scenario::new(the_traffic_card_follows_an_abort_under_an_invalid_spec),
    ]
}

fn set_canary_weight(s: &Scene, weight: u32) -> Result<()> {
    let set =
        |at, value| json!({"op": "add", "path": format!("/spec/http/0/route/{at}/weight"), "value": value});
    s.patch_json("VirtualService", "web", &json!([set(0, 100 - weight), set(1, weight)]))
}

fn the_list_tells_the_truth_when_status_does_not(s: &Scene) -> Result<()> {
    const EAST: &str = "checkout-payments-gateway-production-europe-east";
    const WEST: &str = "checkout-payments-gateway-production-europe-west";
    let sluice = s.own_sluice(SluiceOptions::default())?;
    sluice.start()?;
    let plain = |name| Example::PlainCanary.manifest().steps("[]").spec("replicas: 2").renamed(name);
    s.apply(&plain(EAST).and(plain(WEST)))?;
    s.start(&Manifest::subsets())?;
    s.deploy("does-not-exist")?;
    let dashboard = Dashboard::local(&s.cluster.plane, &["-n", s.namespace()])?;
    let browser = browse(s, &dashboard.printed_url(1)?)?;

    let cause = format!("image not found: {}", image("does-not-exist"));
    browser.lists("#fleet tbody tr:first-child :is(.status, .message)", &["Progressing Stuck", &cause])?;
    s.cli_says("list", &[&cause])?;
    browser.lists("[data-phase=Stuck]", &["Stuck 1"])?;
    let cut =
        "return [...document.querySelectorAll('td.rollout')].some((it) => it.scrollWidth > it.clientWidth)";
    assert_eq!(browser.evaluate(cut, json!([]))?, false, "a name is cut off");
    fits_a_phone(&browser)?;
    filters_find_what_rows_show(&browser, [EAST, WEST])?;

    s.deploy_to_pause("v2")?;
    browser.shows("#fleet tr", &["web", "Paused", "waiting for approval at step 2", "50%"])?;
    browser.lists("[data-phase=Stuck]", &["Stuck 0"])?;

    s.patch("Rollout", WEST, "metadata: {finalizers: [example.test/hold]}")?;
    s.all("Rollout").delete(WEST)?;
    browser.shows("#fleet tr", &[WEST, "Deleting"])?;
    s.patch("Rollout", WEST, "metadata: {finalizers: null}")?;

    s.disturbed(|| {
        sluice.process(Service::Orchestrator)?.terminate()?;
        s.about(EAST).make_unready("v1", 2)?;
        s.cli("hold web")?;
        set_canary_weight(s, 10)?;
        browser.shows("#fleet tr", &[EAST, "Unknown", "Stuck", "0 of 2 pods available", "0/2"])?;
        browser.shows("#fleet tr", &["web", "sluice-orchestrator is down", "10%"])?;
        browser.lists("#connection", &["Out of date"])?;
        s.cli_says("list --name web", &["Unknown", " 10% "])?;

        browser.click("#fleet a[href$='/web']")?;
        browser.lists("#traffic li", &["10% Revision 3 · canary", "90% Revision 1 · stable"])?;
        s.abort()?;
        browser.lists("#back", &["Traffic is not yet back on stable."])?;
        // The router serves the abort by itself, and status stays as it was.
        s.cli("unhold web")?;
        browser.lists("#back", &["Traffic is back on stable."])?;
        s.cli_says("why web", &["sluice-orchestrator is down", "; traffic is back on stable"])?;
        assert!(s.cli("abort web --wait")?.ends_with("has all traffic back on revision 1\n"));

        s.about(EAST).make_unready("v1", 0)?;
        sluice.process(Service::Orchestrator)?.start()?;
        s.about(EAST).finished("v1")?;
        s.aborted_to("v1").map(drop)
    })?;
    browser.ensure_no_error()
}

fn filters_find_what_rows_show(browser: &Browser, [east, west]: [&str; 2]) -> Result<()> {
    browser.click("[data-phase=Stuck]")?;
    browser.lists("#fleet a", &["web"])?;
    browser.click("[data-phase='']")?;
    for (words, names) in [("not found", &["web"][..]), ("healthy by pods", &[east, west])] {
        browser.fill("#search", words)?;
        browser.lists("#fleet a", names)?;
    }
    browser.fill("#search", "")?;
    for (strategy, names) in [("RoutedCanary", &["web"][..]), ("Canary", &["web", east, west])] {
        browser.click(&format!("#strategy [value={strategy}]"))?;
        browser.lists("#fleet a", names)?;
    }
    Ok(())
}

fn a_pause_that_analysis_holds_has_no_countdown(s: &Scene) -> Result<()> {
    let is_unclear = Arc::new(AtomicBool::new(false));
    let flag = is_unclear.clone();
    let value = move || std::future::ready(Json(u8::from(flag.load(Ordering::Relaxed))));
    let (address, _endpoint) = serve(Router::new().route("/", get(value)))?;
    let template = yaml(&format!(
        "{{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {{name: errors}},
          spec: {{metrics: [{{name: errors, provider: {{web: {{url: 'http://{address}'}}}}, interval: 1s,
                              successCondition: 'result < 1', failureCondition: 'result > 1'}}]}}}}"
    ));
    let manifest = Manifest::subsets()
        .canary("analysis: {templates: [{templateName: errors}]}")
        .steps("[{setWeight: 50}, {pause: {duration: 1h}}]");
    s.start(&Manifest { objects: vec![template] }.and(manifest))?;
    s.deploy_to_pause("v2")?;
    let dashboard = Dashboard::local(&s.cluster.plane, &[])?;
    let browser = browse(s, &format!("{}#/rollouts/{}/web", dashboard.printed_url(1)?, s.namespace()))?;
    browser.shows("#deadlines li", &["pause"])?;

    is_unclear.store(true, Ordering::Relaxed);
    browser.shows("#message", &["analysis is inconclusive"])?;
    browser.lists("#deadlines li", &[])?;
    s.abort()?;
    s.aborted_to("v1")?;
    browser.ensure_no_error()
}

fn the_traffic_card_follows_an_abort_under_an_invalid_spec(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    s.deploy_to_pause("v2")?;
    let dashboard = Dashboard::local(&s.cluster.plane, &[])?;
    let browser = browse(s, &format!("{}#/rollouts/{}/web", dashboard.printed_url(1)?, s.namespace()))?;

    // The spec no longer names the VirtualService that carries the traffic, and status keeps its weights.
    s.edit_canary(
        "{steps: [{setWeight: 150}, {pause: {}}], trafficRouting: {istio: {virtualService: {name: typo}}}}",
    )?;
    s.complains("InvalidSpec", &["steps[0].setWeight"])?;
    browser.lists("#traffic li", &["50% Revision 2 · canary", "50% Revision 1 · stable"])?;
    s.abort()?;
    browser.lists("#back", &["Traffic is back on stable."])?;
    browser.shows("#traffic li", &["100% Revision 1 · stable"])?;
    s.cli_says("why web", &["traffic is back on stable"])?;

    s.edit_canary(
        "{steps: [{setWeight: 50}, {pause: {}}], trafficRouting: {istio: {virtualService: {name: web}}}}",
    )?;
    s.stops_complaining("InvalidSpec")?;
    s.aborted_to("v1")?;
    browser.ensure_no_error()
}

/// An ingress before the dashboard. While `is_down` it has no route to the API, and says so in JSON as some do.
fn proxy(dashboard: &Dashboard, is_down: Arc<AtomicBool>) -> Result<Router> {
    let (client, base) = (reqwest::Client::builder().no_proxy().build()?, dashboard.address);
    Ok(Router::new().fallback(async move |request: Request| -> Response {
        let (request, _) = request.into_parts();
        if request.uri.path().starts_with("/api/") && is_down.load(Ordering::Relaxed) {
            return (StatusCode::NOT_FOUND, Json(json!({"message": "no route matched"}))).into_response();
        }
        let sent = client.get(format!("http://{base}{}", request.uri)).headers(request.headers).send().await;
        sent.map_or_else(
            |_| StatusCode::BAD_GATEWAY.into_response(),
            |answer| http::Response::from(answer).map(Body::new),
        )
    }))
}

fn the_page_outlasts_an_outage(s: &Scene) -> Result<()> {
    // A proxy's 404 in front of the API server does not mean that the CRD is missing.
    let (nothing, _server) = serve(Router::new())?;
    assert!(s.cli_fails(&format!("list --server=http://{nothing}"), 1)?.contains("a proxy in front of it"));

    // These belong to an instance that does not run, and so cost the cluster nothing.
    let (api, namespace) = (&s.cluster.plane.api, format!("{}-many", s.namespace()));
    api.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}))?;
    let mut rollout = Example::PlainCanary.manifest().only("Rollout").objects.remove(0);
    for number in 10..65 {
        let labels = json!({keys::INSTANCE_ID: "nobody"});
        rollout["metadata"] =
            json!({"namespace": namespace, "name": format!("app-{number}"), "labels": labels});
        api.apply(&rollout)?;
    }
    let (dashboard, is_down) =
        (Dashboard::local(&s.cluster.plane, &["-n", &namespace])?, Arc::new(AtomicBool::new(true)));
    let (address, _proxy) = serve(proxy(&dashboard, is_down.clone())?)?;
    let browser = browse(s, &format!("http://{address}/?token={}", dashboard.token(1)?))?;
    browser.shows("#banner", &["Connection lost", "404"])?;
    is_down.store(false, Ordering::Relaxed);
    browser.lists("#tally, #connection", &["Live", "50 of 55 Rollouts"])?;

    browser.click("[data-more]")?;
    browser.lists("#tally", &["55 Rollouts"])?;
    is_down.store(true, Ordering::Relaxed);
    browser.click("#fleet a[href$='app-64']")?;
    let banner = browser.shows("#banner", &["Connection lost", "404"])?;
    let lost = Timestamp::now().as_second();
    s.find("the clock to move on", || Ok((Timestamp::now().as_second() > lost).then_some(())))?;
    browser.evaluate("history.back()", json!([]))?;
    browser.lists("#tally, #banner", &[&banner, "55 Rollouts"])?;
    assert_eq!(browser.evaluate("return scrollY > 0", json!([]))?, true);

    is_down.store(false, Ordering::Relaxed);
    browser.lists("#connection", &["Live"])?;
    (10..65).try_for_each(|number| {
        api.all("Rollout", Some(&namespace)).delete(&format!("app-{number}")).map(drop)
    })?;
    browser.ensure_no_error()
}
