//! The series that boards and alerts stand on, also while a service is down.

use anyhow::{Context, Result};
use sluice_resources::{Kind, keys};

use super::start_sluice;
use crate::{
    background::block_on,
    cluster::{
        Istio, Options,
        Service::{self, *},
        SluiceOptions,
    },
    requests,
    scene::{Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(alerts_have_their_series_while_a_service_is_down),
        Scenario::new(a_watch_is_down_only_while_it_fails)
            .on_own_cluster(|| Options { istio: Istio::Late, ..Options::default() }),
        Scenario::new(series_follow_a_release_and_go_with_it),
    ]
}

/// All that the replicas of one service export.
pub struct Metrics<'a>(&'a Scene, Service);

impl<'a> Metrics<'a> {
    pub fn of(scene: &'a Scene, service: Service) -> Self {
        Self(scene, service)
    }

    fn text(&self) -> Result<String> {
        let client = requests::client()?;
        let pages = self.0.sluice().replicas_of(self.1).map(|replica| {
            Ok(block_on(async {
                client.get(format!("http://{}/metrics", replica.address)).send().await?.text().await
            })?)
        });
        pages.collect()
    }

    /// Waits for the sum of the series that have `labels`, which is `None` if there is none.
    pub fn until(
        &self,
        name: &str,
        labels: &[(&str, &str)],
        holds: impl Fn(Option<f64>) -> bool,
    ) -> Result<()> {
        let has_labels =
            |line: &str| labels.iter().all(|(label, value)| line.contains(&format!("{label}=\"{value}\"")));
        let found = self.0.find(&format!("{name} {labels:?} of the {:?}", self.1), || {
            let text = self.text()?;
            let lines =
                text.lines().filter(|line| line.split(['{', ' ']).next() == Some(name) && has_labels(line));
            let sum =
                lines.filter_map(|line| line.rsplit(' ').next()?.parse().ok()).reduce(|a: f64, b| a + b);
            Ok(holds(sum).then_some(()))
        });
        found.with_context(|| self.text().unwrap_or_default())
    }

    fn shows(&self, name: &str, labels: &[(&str, &str)], value: u8) -> Result<()> {
        self.until(name, labels, |sum| sum == Some(value.into()))
    }

    fn counts(&self, name: &str, labels: &[(&str, &str)]) -> Result<()> {
        self.until(name, labels, |sum| sum > Some(0.0))
    }
}

fn series_follow_a_release_and_go_with_it(s: &Scene) -> Result<()> {
    s.own_sluice(SluiceOptions { replicas: 2, ..SluiceOptions::default() })?.start()?;
    let all @ [orchestrator, router, replicas] = &Service::LINKED.map(|service| Metrics::of(s, service));
    s.start(&Manifest::subsets())?;
    s.deploy_to_pause("v2")?;

    let web = [("namespace", s.namespace()), ("name", "web")];
    orchestrator.shows(
        "rollout_info",
        &[web[0], web[1], ("strategy", "canary"), ("traffic_router", "Istio"), ("phase", "Paused")],
        1,
    )?;
    orchestrator.shows("rollout_phase", &web, 1)?;
    orchestrator.shows("rollout_info_replicas_desired", &web, 2)?;
    orchestrator.shows("rollout_info_replicas_updated", &web, 1)?;
    orchestrator.shows("sluice_canary_weight", &web, 50)?;
    orchestrator.shows("rollout_events_total", &[("type", "Normal"), ("reason", "RolloutPaused")], 1)?;
    orchestrator.counts("rollout_reconcile_count", &web)?;
    orchestrator.counts("sluice_handoff_duration_seconds_count", &[("owner", "router")])?;
    replicas.counts("rollout_events_total", &[("reason", "ScalingReplicaSet")])?;
    replicas.shows(
        "controller_clientset_k8s_request_total",
        &[("kind", "replicasets"), ("verb", "Create"), ("status_code", "201")],
        2,
    )?;

    s.settle()?;
    s.apply(&Manifest::subsets().only("VirtualService"))?;
    router.shows("sluice_drift_repairs_total", &[("kind", "VirtualService")], 1)?;
    s.promote_to_end("v2")?;
    orchestrator.shows("rollout_info", &[("phase", "Completed")], 1)?;
    orchestrator.shows("rollout_duration_seconds_count", &[("status", "Promoted")], 2)?;
    orchestrator.counts("rollout_manual_pause_duration_seconds_sum", &[("status", "Promoted")])?;

    let exported = all.iter().map(Metrics::text).collect::<Result<String>>()?;
    let queries = [
        include_str!("../../../../deploy/monitoring/alerts.yaml"),
        include_str!("../../../../deploy/monitoring/dashboard.json"),
    ];
    let words = queries.iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    for name in words.filter(|word| word.starts_with("sluice_") || word.starts_with("rollout_")) {
        let shows_trouble =
            ["sluice_hands_off", "sluice_waiting_seconds", "sluice_waits_total"].contains(&name);
        assert!(shows_trouble || exported.contains(&format!("\n{name}")), "no service exports {name}");
    }

    s.delete(Kind::Rollout, "web")?;
    all.iter().try_for_each(|metrics| {
        s.find("the series to go", || Ok((!metrics.text()?.contains("name=\"web\"")).then_some(())))
    })
}

fn alerts_have_their_series_while_a_service_is_down(s: &Scene) -> Result<()> {
    let sluice = start_sluice(s, &[])?;
    let [orchestrator, router, _] = Service::LINKED.map(|service| Metrics::of(s, service));
    s.start(&Manifest::subsets().canary("abortScaleDownDelaySeconds: 1"))?;
    s.deploy_to_pause("v2")?;

    s.annotate("VirtualService", "web", keys::HANDS_OFF, Some("true"))?;
    router.shows("sluice_hands_off", &[("kind", "VirtualService"), ("name", "web")], 1)?;
    s.annotate("VirtualService", "web", keys::HANDS_OFF, None)?;
    router.until("sluice_hands_off", &[], |sum| sum.is_none())?;

    s.disturbed(|| {
        for service in Service::LINKED.into_iter().filter(|service| *service != Replicas) {
            sluice.process(service)?.terminate()?;
        }
        s.abort()?;
        Metrics::of(s, Replicas).shows("sluice_abort_pending", &[], 1)?;
        sluice.process(Orchestrator)?.start()?;
        orchestrator.counts("sluice_waiting_seconds", &[("reason", "OwnerSilent")])?;
        orchestrator.counts("sluice_waits_total", &[("reason", "OwnerSilent")])?;
        orchestrator.shows("sluice_abort_pending", &[], 1)?;
        sluice.process(Router)?.start()?;
        orchestrator.shows("sluice_abort_pending", &[], 0)?;
        s.aborted_to("v1")
    })?;

    s.edit_canary("scaleDownDelaySeconds: 15")?;
    s.deploy_to_pause("v3")?;
    s.promote()?;
    s.find("v1 to get a deadline", || Ok(s.view()?.deadline("v1")))?;
    s.disturbed(|| {
        sluice.process(Replicas)?.terminate()?;
        orchestrator.counts("sluice_scale_down_overdue_seconds", &[])?;
        s.annotate_revision("v1", keys::HANDS_OFF, Some("true"))?;
        orchestrator.shows("sluice_hands_off", &[("kind", "ReplicaSet")], 1)?;
        s.annotate_revision("v1", keys::HANDS_OFF, None)?;
        sluice.process(Replicas)?.start()?;
        orchestrator.shows("sluice_scale_down_overdue_seconds", &[], 0)
    })?;
    s.finished("v3").map(drop)
}

fn a_watch_is_down_only_while_it_fails(s: &Scene) -> Result<()> {
    let reads = |service, kind, want| {
        Metrics::of(s, service).until("sluice_watch_up", &[("kind", kind)], |up| up == Some(want))
    };
    reads(Orchestrator, "Rollout", 1.0)?;
    // This cluster serves no such kind.
    reads(Router, "VirtualService", 1.0)?;
    s.disturbed(|| {
        s.cluster.plane.api_server.kill()?;
        reads(Orchestrator, "Rollout", 0.0)?;
        s.cluster.plane.api_server.start()?;
        reads(Orchestrator, "Rollout", 1.0)
    })
}
