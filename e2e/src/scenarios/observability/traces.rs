//! One release is one trace.

use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Context, Result};
use sluice_protocol::events::EventKind::{Aborted, AnalysisFailed, Promoted, RevisionStarted};
use sluice_resources::keys;

use super::{metrics::Metrics, start_sluice, subscriber::Subscriber};
use crate::{
    cluster::Service::{self, *},
    collector::{Collector, Span},
    scenarios::gates::{smoke_steps, smoke_test},
    scene::{Example, Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(superseded_header_routes_are_connected_traces),
        Scenario::new(a_deadline_stays_in_the_ci_jobs_trace),
        Scenario::new(a_failed_analysis_is_in_the_events_the_metrics_and_the_trace),
        Scenario::new(a_hung_collector_holds_up_nothing),
    ]
}

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

struct Trace(Vec<Span>);

impl Trace {
    fn of(revision: u64, subscriber: &mut Subscriber<'_>, collector: &Collector) -> Result<Self> {
        let id = subscriber
            .until(revision, RevisionStarted)?
            .data
            .trace_id
            .context("the event has no trace id")?;
        Ok(Self(collector.spans().into_iter().filter(|span| span.trace == id).collect()))
    }

    /// The one span whose parent is not in the trace.
    fn root(&self) -> &Span {
        let roots: Vec<_> = self.0.iter().filter(|span| self.parent(span).is_none()).collect();
        assert_eq!(roots.len(), 1, "{roots:#?}");
        roots[0]
    }

    fn parent(&self, span: &Span) -> Option<&Span> {
        self.0.iter().find(|other| other.id == span.parent)
    }

    /// The names from the root down to each of a service's spans, as `release/step 1/handoff`.
    fn paths(&self, service: Service) -> Vec<String> {
        let path = |span: &Span| {
            let line = std::iter::successors(Some(span), |span| self.parent(span));
            line.map(|span| span.name.clone()).reduce(|below, above| format!("{above}/{below}"))
        };
        self.0.iter().filter(|span| span.service == service.binary()).filter_map(path).collect()
    }

    fn has(&self, service: Service, path: &str) {
        let paths = self.paths(service);
        assert!(paths.iter().any(|it| it == path), "{service:?} has no {path}, only {paths:#?}");
    }
}

/// A service sends its last spans as it exits.
fn stop_services(s: &Scene) -> Result<()> {
    s.settle()?;
    s.sluice().replicas.iter().try_for_each(|replica| replica.process.terminate().map(drop))
}

fn superseded_header_routes_are_connected_traces(s: &Scene) -> Result<()> {
    let collector = Collector::start()?;
    let sluice = start_sluice(s, &[(ENDPOINT, &collector.endpoint)])?;
    let mut subscriber = Subscriber::join(s)?;
    s.start(&Example::SupersededHeaderRoutes.manifest().canary("scaleDownDelaySeconds: 15"))?;
    for tag in ["v2", "v3"] {
        s.deploy(tag)?;
        s.paused(tag, 2)?;
        s.disturbed(|| {
            sluice.process(Orchestrator)?.terminate()?;
            sluice.process(Orchestrator)?.start()?;
            s.promote()?;
            s.paused(tag, 5)
        })?;
    }
    s.promote_to_end("v3")?;
    stop_services(s)?;

    let (superseded, successor) =
        (Trace::of(2, &mut subscriber, &collector)?, Trace::of(3, &mut subscriber, &collector)?);
    let (from, to) = (superseded.root(), successor.root());
    assert_eq!(
        [&from.attributes["sluice.outcome"], &to.attributes["sluice.outcome"]],
        ["Superseded", "Promoted"]
    );
    assert_eq!(from.links, [(to.trace.clone(), to.id.clone())]);
    for trace in [&superseded, &successor] {
        (1..=6).for_each(|step| trace.has(Orchestrator, &format!("release/step {step}")));
        trace.has(Orchestrator, "release/step 1/write status");
        trace.has(Replicas, "release/step 1/handoff/create replicaset");
        trace.has(Router, "release/step 2/handoff/route");
    }
    successor.has(Router, "release/step 1/handoff/remove managed routes");
    successor.has(Replicas, "release/step 1/handoff/scale down");
    successor.has(Replicas, "release/handoff/scale down at deadline");

    for service in Service::LINKED {
        assert!(
            sluice.process(service)?.log()?.contains(&to.trace),
            "the log of the {service:?} lacks the trace id"
        );
    }
    Ok(())
}

fn a_deadline_stays_in_the_ci_jobs_trace(s: &Scene) -> Result<()> {
    let (job_trace, job_span) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    let collector = Collector::start()?;
    let replicas = start_sluice(s, &[(ENDPOINT, &collector.endpoint)])?.process(Replicas)?;
    let mut subscriber = Subscriber::join(s)?;
    s.start(&Manifest::subsets().canary("scaleDownDelaySeconds: 25"))?;
    s.annotate("Rollout", "web", keys::TRACEPARENT, Some("build-17"))?;
    s.event("Warning", &[keys::TRACEPARENT, "build-17"])?;
    s.annotate("Rollout", "web", keys::TRACEPARENT, Some(&format!("00-{job_trace}-{job_span}-01")))?;
    s.deploy_to_pause("v2")?;
    s.promote()?;
    subscriber.until(2, Promoted)?;
    s.find("v1 to get a deadline", || Ok(s.view()?.deadline("v1")))?;

    s.deploy("v3")?;
    subscriber.until(3, RevisionStarted)?;
    s.disturbed(|| {
        replicas.terminate()?;
        replicas.start()?;
        s.paused("v3", 1)
    })?;
    let now = s.until("v1 to reach 0", |now| now.size("v1") == 0)?;
    assert!(now.replica_set("v1")["metadata"]["annotations"][keys::RETIRE_TRACE].is_null());
    stop_services(s)?;

    let joined = Trace::of(2, &mut subscriber, &collector)?;
    assert_eq!([&joined.root().trace, &joined.root().parent], [job_trace, job_span]);
    joined.has(Replicas, "release/handoff/scale down at deadline");
    assert_ne!(subscriber.until(3, RevisionStarted)?.data.trace_id.as_deref(), Some(job_trace));
    Ok(())
}

fn a_hung_collector_holds_up_nothing(s: &Scene) -> Result<()> {
    // It takes connections and never answers, and an export would wait for longer than this test does.
    let collector = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let endpoint = format!("http://{}", collector.local_addr()?);
    start_sluice(
        s,
        &[
            (ENDPOINT, &endpoint),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
            ("OTEL_BSP_SCHEDULE_DELAY", "10"),
        ],
    )?;
    s.start(&Manifest::subsets())?;
    s.deploy_to_pause("v2")?;
    s.promote_to_end("v2")?;
    collector.set_nonblocking(true)?;
    collector.accept().context("no export was tried")?;
    stop_services(s)
}

fn a_failed_analysis_is_in_the_events_the_metrics_and_the_trace(s: &Scene) -> Result<()> {
    let collector = Collector::start()?;
    start_sluice(s, &[(ENDPOINT, &collector.endpoint)])?;
    let mut subscriber = Subscriber::join(s)?;
    s.start(&smoke_test().and(Manifest::subsets().steps(&smoke_steps(1))))?;
    s.deploy("v2")?;
    s.aborted_to("v1")?;

    let (failed, aborted) = (subscriber.until(2, AnalysisFailed)?.data, subscriber.until(2, Aborted)?.data);
    let metrics = failed.details.analysis.context("the event names no run")?.metrics;
    assert_eq!(
        (&*metrics[0].name, &*metrics[0].phase, &*aborted.cause),
        ("smoke", "Failed", "AnalysisFailed")
    );
    let labels = [("type", "Warning"), ("reason", "AnalysisRunFailed")];
    Metrics::of(s, Orchestrator).until("rollout_events_total", &labels, |sum| sum == Some(1.0))?;
    stop_services(s)?;

    let trace = Trace::of(2, &mut subscriber, &collector)?;
    assert_eq!(trace.root().attributes["sluice.outcome"], "Aborted");
    trace.has(Orchestrator, "release/step 2/create analysisrun");
    trace.has(Analysis, "release/step 2/measure");
    Ok(())
}
