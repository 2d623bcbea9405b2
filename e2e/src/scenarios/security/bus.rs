//! The chart's NATS permissions, as the server enforces them, and the checks that the services add.

use anyhow::{Context, Result};
use async_nats::{
    Client, ConnectErrorKind, ConnectOptions, Event, HeaderMap,
    header::NATS_STREAM,
    jetstream::{self, consumer::pull},
};
use serde_json::{Value, json};
use sluice_protocol::events::STREAM;
use tokio::{
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
    time::timeout,
};

use crate::{
    background::block_on,
    cluster::{Nats, Service, SluiceOptions},
    scene::{Manifest, Scene},
    wait,
};

const USERS: [&str; 6] = [
    "sluice-orchestrator",
    "sluice-router",
    "sluice-replicas",
    "sluice-analysis",
    "sluice-notifier",
    "reader",
];

/// Nobody may publish here, and the server answers in order, so its refusal ends a list of refusals.
const LAST: &str = "last";

struct User {
    client: Client,
    complaints: UnboundedReceiver<String>,
}

impl User {
    fn connect(nats: &Nats, name: &str) -> Result<Self> {
        let (complain, complaints) = unbounded_channel();
        let options = ConnectOptions::with_user_and_password(name.to_owned(), name.to_owned())
            .custom_inbox_prefix(format!("_INBOX.{name}"))
            .event_callback(move |event| {
                if let Event::ServerError(error) = event {
                    complain.send(error.to_string()).ok();
                }
                std::future::ready(())
            });
        Ok(Self { client: block_on(options.connect(nats.url()))?, complaints })
    }

    async fn may(&mut self, verb: &str, subject: &str) -> Result<bool> {
        match verb {
            "publish" => self.client.publish(subject.to_owned(), "".into()).await?,
            _ => drop(self.client.subscribe(subject.to_owned()).await?),
        }
        self.client.publish(LAST, "".into()).await?;
        let mut is_allowed = true;
        loop {
            let complaint = timeout(wait::patience(), self.complaints.recv()).await?.context("no answer")?;
            if complaint.contains(&format!("{LAST:?}")) {
                return Ok(is_allowed);
            }
            assert!(
                complaint.contains("Permissions Violation") && complaint.contains(subject),
                "{complaint}"
            );
            is_allowed = false;
        }
    }
}

pub fn each_user_is_kept_to_its_subjects(s: &Scene) -> Result<()> {
    let nats = Nats::new(&s.cluster.plane.run, &format!("{}-closed", s.namespace()), 1)?;
    nats.admit(&Nats::users(None)?)?;
    nats.start()?;
    let guess = ConnectOptions::with_user_and_password("reader".to_owned(), "guess".to_owned());
    for stranger in [ConnectOptions::new(), guess] {
        let refusal = block_on(stranger.connect(nats.url())).err().map(|error| error.kind());
        assert_eq!(refusal, Some(ConnectErrorKind::AuthorizationViolation));
    }

    let [orchestrator, router, replicas, _, notifier, reader] = USERS;
    let cases: [(&str, &str, &[&str]); 26] = [
        ("publish", "sluice.handoff._default.router", &[orchestrator]),
        ("publish", "sluice.handoff._default.replicas", &[orchestrator]),
        ("publish", "sluice.handoff._default.orchestrator.router", &[router]),
        ("publish", "sluice.handoff._default.orchestrator.replicas", &[replicas]),
        ("publish", "sluice.handoff._default.orchestrator", &[]),
        ("publish", "sluice.handoff.other.router", &[]),
        ("publish", "sluice.events.v1.shop.web.aborted", &[orchestrator]),
        ("publish", "sluice.notifier.queue.a.b", &[notifier]),
        ("publish", "_INBOX.sluice-orchestrator.a.b", &[]),
        ("publish", "$JS.API.STREAM.CREATE.OTHER", &[]),
        ("publish", "$JS.API.STREAM.UPDATE.SLUICE_EVENTS", &[]),
        ("publish", "$JS.API.STREAM.PURGE.SLUICE_EVENTS", &[]),
        ("publish", "$JS.API.STREAM.DELETE.SLUICE_EVENTS", &[]),
        ("publish", "$JS.API.STREAM.MSG.GET.SLUICE_SUBSCRIPTIONS", &[notifier]),
        ("publish", "$JS.API.CONSUMER.CREATE.SLUICE_EVENTS.reader", &[notifier, reader]),
        ("publish", "$JS.API.CONSUMER.CREATE.SLUICE_EVENTS.sluice-notifier", &[notifier]),
        ("publish", "$JS.API.CONSUMER.DELETE.SLUICE_EVENTS.sluice-notifier", &[]),
        ("publish", "$JS.API.CONSUMER.CREATE.SLUICE_NOTIFICATIONS.reader", &[notifier]),
        ("publish", "$JS.ACK.SLUICE_EVENTS.sluice-notifier.1.1.1.1.0", &[notifier]),
        ("subscribe", "sluice.handoff._default.router", &[router]),
        ("subscribe", "sluice.handoff._default.orchestrator.replicas", &[orchestrator]),
        ("subscribe", "sluice.handoff._default.orchestrator", &[]),
        ("subscribe", "sluice.handoff.>", &[]),
        ("subscribe", "_INBOX.sluice-notifier.>", &[notifier]),
        ("subscribe", "_INBOX.>", &[]),
        ("subscribe", ">", &[]),
    ];
    for name in USERS {
        let mut user = User::connect(&nats, name)?;
        for (verb, subject, allowed) in cases {
            assert_eq!(
                block_on(user.may(verb, subject))?,
                allowed.contains(&name),
                "{name}: {verb} {subject}"
            );
        }
    }
    Ok(())
}

pub fn no_service_speaks_for_another(s: &Scene) -> Result<()> {
    let sluice = s.own_sluice(SluiceOptions::default())?;
    sluice.start()?;
    s.start(&Manifest::subsets())?;
    let handoffs = format!("sluice.handoff.{}", s.namespace());
    let drops = |service, count| {
        let replica = sluice.replicas_of(service).next().context("no replica")?;
        s.find(&format!("{service:?} to drop {count} messages"), || {
            Ok((replica.metric("sluice_bus_messages_dropped_total", "wrong_sender")? == count).then_some(()))
        })
    };
    let message = |body: Value| {
        let parent = json!({"namespace": s.namespace(), "name": "other", "uid": "other"});
        json!({"version": 1, "parent": parent, "body": body}).to_string()
    };
    let fence = json!({"epoch": 1, "counter": 1});

    // The router's subject takes no report on ReplicaSets.
    let report = json!({"id": fence, "highest": fence, "sealed": true, "applied": true});
    let router = User::connect(&sluice.nats, "sluice-router")?.client;
    block_on(router.publish(
        format!("{handoffs}.orchestrator.router"),
        message(json!({"sizing_report": report})).into(),
    ))?;
    drops(Service::Orchestrator, 1)?;

    // No handoff is taken in the forms in which JetStream delivers what it has stored.
    let (inbox, ack) =
        (format!("{handoffs}.router"), message(json!({"ack": {"owner": "router", "report": fence}})));
    let test = block_on(async_nats::connect(sluice.nats.url()))?;
    let mut headers = HeaderMap::new();
    headers.insert(NATS_STREAM, STREAM);
    block_on(test.publish_with_headers(inbox.clone(), headers, ack.clone().into()))?;
    block_on(test.publish_with_reply(inbox, "acknowledgements", ack.into()))?;
    drops(Service::Router, 2)?;

    // A reader cannot name another consumer in the body of a request for its own.
    let reader = User::connect(&sluice.nats, "reader")?.client;
    s.find("the stream", || {
        Ok(block_on(async { jetstream::new(test.clone()).get_stream(STREAM).await }).ok())
    })?;
    let config = pull::Config { durable_name: Some("sluice-notifier".to_owned()), ..pull::Config::default() };
    for verb in ["CREATE", "DURABLE.CREATE"] {
        let body = json!({"stream_name": STREAM, "config": config}).to_string();
        let answer =
            block_on(reader.request(format!("$JS.API.CONSUMER.{verb}.{STREAM}.reader"), body.into()))?;
        let answer: Value = serde_json::from_slice(&answer.payload)?;
        assert_eq!(answer["error"]["code"], 400, "{answer}");
    }
    Ok(())
}
