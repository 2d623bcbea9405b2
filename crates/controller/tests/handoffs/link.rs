//! Tests of the orchestrator's end of a handoff.

use fastrand::Rng;
use sluice_controller::Link;
use sluice_protocol::{
    Backend, Body, Feature, Fence, Report, Routing, RoutingSeen, Sizing, SizingSeen, Traffic,
};

use crate::{
    LAST_EPOCH,
    bench::{OWNER, SENDER, at},
    fence,
};

fn report(id: Fence, answers: Option<Fence>) -> Report<SizingSeen> {
    let seen = Some(SizingSeen { name_taken: Some(id.to_string().into()), ..SizingSeen::default() });
    Report {
        id,
        answers,
        highest: answers.unwrap_or_default(),
        sealed: true,
        applied: true,
        blocked: None,
        seen,
        features: Default::default(),
    }
}

fn sent(link: &mut Link<Sizing>, waiting: bool, seconds: i64) -> Vec<String> {
    let mut bodies = Vec::new();
    link.flush(waiting, at(seconds), &mut Rng::with_seed(1), &mut bodies);
    let describe = |body| match body {
        Body::SizingIntent(intent) => format!("intent {} to {}", intent.fence, intent.to.unwrap_or(0)),
        Body::Ack { report, .. } => format!("ack {report}"),
        other => format!("{other:?}"),
    };
    bodies.into_iter().map(describe).collect()
}

/// A link whose intent 70.1 has been answered by report 50.2.
fn answered() -> Link<Sizing> {
    let mut link = Link::new(SENDER, Sizing::default());
    link.receive(report(fence(OWNER, 1), None));
    sent(&mut link, false, 0);
    link.receive(report(fence(OWNER, 2), Some(fence(SENDER, 1))));
    sent(&mut link, false, 0);
    link
}

#[test]
fn an_intent_is_repeated_until_it_is_answered() {
    let mut link = Link::new(SENDER, Sizing::default());
    assert_eq!(sent(&mut link, false, 0), ["intent 70.0 to 0"]);
    assert_eq!(sent(&mut link, false, 0), [""; 0]);
    assert_eq!(sent(&mut link, false, 1), ["intent 70.0 to 0"]);
    assert_eq!(link.silent_from(), Some(at(3)));

    link.receive(report(fence(OWNER, 1), None));
    assert_eq!(sent(&mut link, false, 1), ["ack 50.1", "intent 70.1 to 50"]);
    assert_eq!((link.is_answered(), link.is_sealed(), link.seen()), (false, false, None));

    link.receive(report(fence(OWNER, 2), Some(fence(SENDER, 1))));
    link.set(Sizing::default(), false);
    assert_eq!(sent(&mut link, false, 99), ["ack 50.2"]);
    assert_eq!((link.is_applied(), link.is_sealed(), link.silent_from()), (true, true, None));
}

#[test]
fn an_owner_that_is_waited_on_is_probed() {
    let mut link = answered();
    assert_eq!(sent(&mut link, true, 3), [""; 0]);
    assert_eq!(sent(&mut link, true, 4), ["intent 70.1 to 50"]);
    assert_eq!(link.silent_from(), Some(at(7)));
}

#[test]
fn only_the_latest_report_counts() {
    let (ours, earlier) = (Some(fence(SENDER, 1)), Some(fence(SENDER - 1, 9)));
    let cases = [
        ("later", report(fence(OWNER, 3), ours), "50.3", true, &["ack 50.3"][..]),
        ("repeated", report(fence(OWNER, 2), ours), "50.2", true, &["ack 50.2"]),
        ("late", report(fence(OWNER, 1), None), "50.2", true, &["ack 50.2"]),
        ("a deposed owner's", report(fence(OWNER - 1, 9), ours), "50.2", true, &["ack 50.2"]),
        (
            "a new owner's",
            report(fence(OWNER + 1, 1), None),
            "50.2",
            false,
            &["ack 51.1", "intent 70.2 to 51"],
        ),
        (
            "about another term",
            report(fence(OWNER, 3), earlier),
            "50.2",
            false,
            &["ack 50.3", "intent 70.1 to 50"],
        ),
    ];
    for (name, report, seen, sealed, replies) in cases {
        let mut link = answered();
        link.receive(report);
        let found = link.seen().and_then(|seen| seen.name_taken.as_deref());
        assert_eq!((found, link.is_sealed()), (Some(seen), sealed), "{name}");
        assert_eq!(sent(&mut link, false, 1), replies, "{name}");
    }
}

#[test]
fn a_forged_report_gives_way_to_the_next_real_one() {
    let mut link = answered();
    link.receive(report(fence(LAST_EPOCH, 0), None));
    link.receive(report(fence(OWNER, 3), Some(fence(SENDER, 1))));
    assert_eq!(sent(&mut link, false, 1), ["ack 50.3", "intent 70.3 to 50"]);
}

#[test]
fn a_fence_that_this_term_did_not_issue_outranks_it_unless_it_is_impossible() {
    let cases = [
        (fence(SENDER, 1), None),
        (fence(SENDER, 2), Some(SENDER)),
        (fence(SENDER + 9, 0), Some(SENDER + 9)),
        (fence(LAST_EPOCH, 0), None),
    ];
    for (highest, outranked_by) in cases {
        let mut link = answered();
        link.receive(Report { highest, ..report(fence(OWNER, 3), None) });
        assert_eq!(link.outranked_by(), outranked_by, "{highest}");
    }
}

#[test]
fn an_older_owner_does_not_count_as_having_applied_what_it_ignores() {
    let extra = vec![Backend { service: "baseline".to_owned(), hash: "v1".into(), weight: 10 }];
    let cases = [
        ("nothing new is asked", Vec::new(), Vec::new(), true),
        ("the owner lacks the feature", extra.clone(), vec![Feature::Unknown], false),
        ("the owner has it", extra, vec![Feature::ExtraBackends], true),
    ];
    for (name, extra, features, is_done) in cases {
        let traffic = Some(Traffic { extra, ..Traffic::default() });
        let mut link = Link::new(SENDER, Routing { traffic, ..Routing::default() });
        let (id, highest, features) = (fence(OWNER, 1), fence(SENDER, 1), features.into());
        let (answers, seen) = (Some(highest), Some(RoutingSeen::default()));
        link.receive(Report {
            id,
            answers,
            highest,
            sealed: true,
            applied: true,
            blocked: None,
            seen,
            features,
        });
        assert_eq!([link.is_applied(), link.is_sealed(), link.blocked().is_none()], [is_done; 3], "{name}");
    }
}
