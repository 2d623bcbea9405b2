//! Blue-green. In a [`Moment`], `stable` is the active Service and `canary` the preview Service.

use serde_json::{Value, json};
use sluice_protocol::Role;
use sluice_resources::{Kind, Phase};
use sluice_sim::{Act, Fault, Image};

use crate::script::{Moment, Trace, assert_took, blue_green};

/// Some fields, and `autoPromotionEnabled: false`.
fn by_hand(mut strategy: Value) -> Value {
    strategy["autoPromotionEnabled"] = false.into();
    strategy
}

fn cut_over(trace: &Trace) -> f64 {
    trace.first(30.0, |it| it.stable == Some(1))
}

fn is_past_check_point(moment: &Moment) -> bool {
    moment.status.blue_green.as_ref().is_some_and(|it| it.scale_up_preview_check_point)
}

#[test]
fn a_first_revision_skips_the_preview_and_is_selected_once_it_is_whole() {
    let trace = blue_green(4, by_hand(json!({"previewReplicaCount": 1}))).image(0, Image::Starts(20)).run();
    assert_eq!(trace.course(0.0, |it| it.sizes[0]), [0, 4, 0]);
    assert_eq!(trace.at(trace.first(0.0, |it| it.stable == Some(0))).available[0], 4);
    assert!(trace.at(29.0).is_healthy());
    assert!(trace.first(0.0, Moment::is_paused) > 30.0);
}

#[test]
fn the_preview_moves_at_once_and_the_active_service_when_every_pod_is_available() {
    let trace = blue_green(4, json!({})).image(1, Image::Starts(20)).run();
    assert!(trace.first(30.0, |it| it.canary == Some(1)) < 30.5);
    assert_eq!(trace.course(30.0, |it| it.stable), [Some(0), Some(1)]);
    assert_eq!(trace.at(cut_over(&trace)).available, [4, 4, 0, 0]);
    assert_took(trace.first(30.0, |it| it.available[1] == 4), cut_over(&trace), 0.0);
    assert!(trace.first(30.0, |it| it.status.stable_rs == trace.hash(1)) > cut_over(&trace));
    assert!(!trace.since(0.0).any(Moment::is_paused));
}

#[test]
fn no_preview_service_is_needed() {
    let trace = blue_green(2, by_hand(json!({}))).bare().at(60.0, Act::Promote).run();
    assert_took(60.0, cut_over(&trace), 0.0);
    assert_eq!(trace.course(0.0, |it| it.canary), [None]);
    assert!(trace.end().is_healthy());
}

#[test]
fn status_counts_and_selects_the_active_revision() {
    let trace = blue_green(4, by_hand(json!({"previewReplicaCount": 1}))).at(60.0, Act::Promote).run();
    for (at, active, pods, updated) in [(59.0, 0, 5, 1), (70.0, 1, 8, 4)] {
        let status = &trace.at(at).status;
        let selectors = status.blue_green.clone().unwrap_or_default();
        assert_eq!(
            (selectors.active_selector, selectors.preview_selector),
            (trace.hash(active), trace.hash(1))
        );
        assert_eq!((status.replicas, status.updated_replicas), (pods, updated));
        assert_eq!([status.hpa_replicas, status.ready_replicas, status.available_replicas], [4; 3]);
        let hash = trace.hash(active).unwrap_or_default();
        assert_eq!(status.selector, format!("app=web,rollouts-pod-template-hash={hash}"));
        assert_eq!((status.current_step_index, &status.canary.weights), (None, &None));
    }
}

#[test]
fn it_is_healthy_while_the_former_revision_waits_out_its_delay() {
    let trace = blue_green(2, json!({})).run();
    let now = trace.at(cut_over(&trace) + 1.0);
    assert_eq!((now.sizes, now.status.phase), ([2, 2, 0, 0], Some(Phase::Healthy)));
    for condition in ["Healthy", "Completed", "Available"] {
        assert_eq!(now.status.condition(condition).map(|it| it.status.as_str()), Some("True"), "{condition}");
    }
}

#[test]
fn a_preview_grows_to_full_size_only_once_it_is_promoted() {
    for (preview, sizes) in [(1, vec![0, 1, 4]), (0, vec![0, 4]), (6, vec![0, 6, 4])] {
        let strategy = by_hand(json!({"previewReplicaCount": preview}));
        let trace = blue_green(4, strategy).image(1, Image::Starts(10)).at(60.0, Act::Promote).run();
        assert_eq!(trace.course(30.0, |it| it.sizes[1]), sizes);
        assert_eq!(trace.at(trace.first(30.0, Moment::is_paused)).available, [4, preview, 0, 0]);
        assert_took(60.0, trace.first(30.0, is_past_check_point), 0.0);
        assert!(trace.at(cut_over(&trace)).available[1] >= 4);
        assert!(!is_past_check_point(trace.end()));
    }
}

#[test]
fn without_auto_promotion_it_waits_for_a_person_whatever_the_seconds_say() {
    let script = blue_green(2, by_hand(json!({"autoPromotionSeconds": 5})));
    let trace = script.option("progressDeadlineSeconds", json!(60)).at(900.0, Act::Promote).run();
    let status = &trace.at(899.0).status;
    assert_eq!((status.phase, status.message.as_str()), (Some(Phase::Paused), "BlueGreenPause"));
    assert!(status.controller_pause);
    assert_took(900.0, cut_over(&trace), 0.0);
    assert!(!trace.end().status.controller_pause);
}

#[test]
fn auto_promotion_counts_from_when_the_preview_is_available() {
    let trace = blue_green(2, json!({"autoPromotionSeconds": 40})).image(1, Image::Starts(20)).run();
    let lasted = cut_over(&trace) - trace.first(30.0, |it| it.available[1] == 2);
    assert!((40.0..41.5).contains(&lasted), "{lasted}");
}

#[test]
fn a_person_can_cut_a_timed_pause_short() {
    let trace = blue_green(2, json!({"autoPromotionSeconds": 90})).at(50.0, Act::Promote).run();
    assert_took(50.0, cut_over(&trace), 0.0);
}

#[test]
fn a_promotion_before_the_pause_does_not_skip_it() {
    let script = blue_green(2, by_hand(json!({}))).image(1, Image::Starts(20));
    let trace = script.at(31.0, Act::Promote).at(90.0, Act::Promote).run();
    assert_took(90.0, cut_over(&trace), 0.0);
}

#[test]
fn a_full_promotion_skips_the_pause_but_not_the_pods() {
    let script = blue_green(4, by_hand(json!({"previewReplicaCount": 1}))).image(1, Image::Starts(20));
    let trace = script.at(31.0, Act::PromoteFull).run();
    assert!(!trace.since(0.0).any(Moment::is_paused));
    assert_eq!(trace.at(cut_over(&trace)).available[1], 4);
    assert!(!trace.end().status.promote_full);
}

#[test]
fn a_paused_rollout_starts_pods_but_moves_no_service() {
    let trace = blue_green(2, json!({})).at(20.0, Act::Pause).at(90.0, Act::Promote).run();
    let paused = trace.at(89.0);
    assert_eq!((paused.available, paused.stable, paused.canary), ([2, 2, 0, 0], Some(0), Some(0)));
    assert_took(90.0, cut_over(&trace), 0.0);
}

#[test]
fn a_paused_rollout_keeps_the_preview_that_its_service_selects() {
    let script = blue_green(2, by_hand(json!({}))).at(50.0, Act::Pause).at(60.0, Act::Deploy(2));
    let trace = script.at(120.0, Act::Promote).run();
    assert_eq!((trace.at(119.0).canary, trace.at(119.0).available), (Some(1), [2, 2, 2, 0]));
    assert_eq!((trace.at(121.0).canary, trace.at(121.0).sizes), (Some(2), [2, 0, 2, 0]));
}

#[test]
fn a_fix_for_a_first_revision_that_never_served_needs_no_promotion() {
    let trace = blue_green(2, by_hand(json!({}))).image(0, Image::Broken).run();
    assert!(!trace.since(0.0).any(Moment::is_paused));
    assert_eq!(trace.course(0.0, |it| it.stable), [None, Some(1)]);
}

#[test]
fn a_sync_that_resets_the_services_promotes_nothing() {
    let reset = Fault::Reset { kind: Kind::Service, replaces: true };
    let script = blue_green(2, by_hand(json!({}))).image(1, Image::Starts(10));
    let trace = script.fault(32.0, reset.clone()).fault(60.0, reset).at(120.0, Act::Promote).run();
    assert_eq!((trace.at(61.0).stable, trace.at(61.0).canary), (Some(0), Some(1)));
    assert_took(120.0, cut_over(&trace), 0.0);
}

#[test]
fn pods_that_never_start_get_no_traffic_and_are_aborted_at_the_deadline() {
    let script =
        blue_green(2, json!({})).image(1, Image::Broken).option("progressDeadlineSeconds", json!(60));
    let trace = script.option("progressDeadlineAbort", json!(true)).run();
    assert_took(30.0, trace.first(30.0, |it| it.waiting() == Some("PodsUnavailable")), 10.0);
    assert_took(30.0, trace.first(30.0, |it| it.status.abort), 60.0);
    assert_eq!(trace.course(30.0, |it| (it.stable, it.available[0])), [(Some(0), 2)]);
    assert_eq!(trace.end().sizes, [2, 0, 0, 0]);
}

#[test]
fn max_unavailable_takes_no_pod_from_the_active_revision() {
    let trace = blue_green(4, json!({"maxUnavailable": "100%"})).image(1, Image::Starts(20)).run();
    assert_eq!(trace.course(30.0, |it| it.sizes), [[4, 0, 0, 0], [4, 4, 0, 0], [0, 4, 0, 0]]);
    assert_eq!(trace.at(cut_over(&trace)).available, [4, 4, 0, 0]);
}

#[test]
fn the_former_revision_goes_at_its_delay_or_else_once_drained() {
    for (strategy, lives) in [
        (json!({}), 30.0),
        (json!({"scaleDownDelaySeconds": 45}), 45.0),
        (json!({"scaleDownDelaySeconds": 5}), 15.0),
    ] {
        let trace = blue_green(4, strategy).run();
        assert_eq!(trace.course(30.0, |it| it.sizes[0]), [4, 0]);
        assert_took(cut_over(&trace), trace.first(30.0, |it| it.sizes[0] == 0), lives);
        assert_eq!(trace.end().deadlines, [None; 4]);
    }
}

#[test]
fn the_revision_limit_ends_the_oldest_delay_early() {
    let ends = |limit: Value| {
        let strategy = json!({"scaleDownDelaySeconds": 90, "scaleDownDelayRevisionLimit": limit});
        let trace = blue_green(2, strategy).at(60.0, Act::Deploy(2)).run();
        [0, 1].map(|set| trace.first(35.0, |it| it.sizes[set] == 0))
    };
    // The cut-overs are at about 31 s and 61 s.
    for (limit, expected) in
        [(json!(null), [121.0, 151.0]), (json!(1), [61.0, 151.0]), (json!(0), [46.0, 76.0])]
    {
        for (end, expected) in ends(limit).into_iter().zip(expected) {
            assert_took(0.0, end, expected);
        }
    }
}

#[test]
fn the_next_release_lengthens_a_delay_by_less_than_a_drain() {
    let strategy = by_hand(json!({"scaleDownDelaySeconds": 60}));
    // Until the drain is over no deadline is stamped, and status holds only the latest change of revision.
    for (next, from) in [(56.0, 40.0), (90.0, 40.0), (45.0, 45.0)] {
        let trace = blue_green(2, strategy.clone()).at(40.0, Act::Promote).at(next, Act::Deploy(2)).run();
        assert_took(from, trace.first(40.0, |it| it.sizes[0] == 0), 60.0);
    }
}

#[test]
fn a_superseded_preview_goes_once_the_preview_service_has_left_it() {
    let trace = blue_green(2, by_hand(json!({}))).at(60.0, Act::Deploy(2)).at(120.0, Act::Promote).run();
    assert_took(60.0, trace.first(60.0, |it| it.canary == Some(2)), 0.0);
    let gone = trace.first(60.0, |it| it.sizes[1] < 2);
    assert_took(60.0, gone, 0.0);
    assert_eq!((trace.at(gone).canary, trace.at(gone).sizes[1]), (Some(2), 0));
    assert_eq!(trace.course(30.0, |it| it.stable), [Some(0), Some(2)]);
    assert_took(120.0, trace.first(60.0, |it| it.stable == Some(2)), 0.0);
}

#[test]
fn a_promotion_does_not_carry_over_to_the_next_revision() {
    let script = blue_green(4, by_hand(json!({"previewReplicaCount": 1}))).image(1, Image::Starts(20));
    let trace = script.at(60.0, Act::Promote).at(61.0, Act::Deploy(2)).at(120.0, Act::Pause).run();
    let now = trace.at(119.0);
    assert_eq!((now.sizes, now.stable, now.is_paused()), ([4, 0, 1, 0], Some(0), true));
}

#[test]
fn an_abort_leaves_both_services_and_removes_the_preview_after_its_delay() {
    for (strategy, lives) in [(json!({}), 30.0), (json!({"abortScaleDownDelaySeconds": 5}), 5.0)] {
        let trace = blue_green(4, by_hand(strategy)).at(60.0, Act::Abort).run();
        assert_eq!(trace.course(60.0, |it| (it.stable, it.canary)), [(Some(0), Some(1))]);
        assert_eq!(trace.course(60.0, |it| it.sizes), [[4, 4, 0, 0], [4, 0, 0, 0]]);
        assert_took(60.0, trace.first(60.0, |it| it.sizes[1] == 0), lives);
        let end = trace.end();
        assert_eq!(end.status.message, "RolloutAborted: Rollout aborted update to revision 2");
        assert_eq!((end.status.phase, end.is_paused()), (Some(Phase::Degraded), false));
    }
}

#[test]
fn an_abort_delay_of_zero_keeps_the_preview_at_its_size() {
    let strategy = by_hand(json!({"previewReplicaCount": 1, "abortScaleDownDelaySeconds": 0}));
    let trace = blue_green(4, strategy).at(60.0, Act::Abort).run();
    assert_eq!(trace.course(60.0, |it| (it.sizes, it.deadlines)), [([4, 1, 0, 0], [None; 4])]);
}

#[test]
fn an_abort_that_races_the_cut_over_ends_on_a_whole_revision() {
    let mut ends = Vec::new();
    for delay in (0..10).map(|it| f64::from(it) / 50.0) {
        let trace =
            blue_green(2, by_hand(json!({}))).at(60.0, Act::Promote).at(60.0 + delay, Act::Abort).run();
        assert!(trace.since(30.0).all(|it| it.stable.is_some_and(|set| it.available[set] == 2)), "{delay}");
        let end = trace.end();
        assert_eq!(end.stable, Some(usize::from(!end.status.abort)), "{delay}");
        ends.push(end.sizes);
    }
    ends.dedup();
    assert_eq!(ends, [[2, 0, 0, 0], [0, 2, 0, 0]]);
}

#[test]
fn a_deleted_rollout_gives_its_services_back() {
    let trace = blue_green(2, by_hand(json!({}))).at(60.0, Act::Delete).run();
    assert_eq!((trace.at(59.0).stable, trace.at(59.0).canary), (Some(0), Some(1)));
    assert_eq!((trace.at(61.0).stable, trace.at(61.0).canary), (None, None));
}

#[test]
fn an_abort_after_the_promotion_is_dropped() {
    let trace = blue_green(2, json!({})).at(40.0, Act::Abort).run();
    assert_eq!(trace.course(40.0, |it| (it.stable, it.status.phase)), [(Some(1), Some(Phase::Healthy))]);
    assert!(!trace.end().status.abort);
}

#[test]
fn a_retry_removes_the_deadline_and_pauses_again() {
    let script = blue_green(2, by_hand(json!({}))).at(60.0, Act::Abort).at(70.0, Act::Retry);
    let trace = script.at(150.0, Act::Promote).run();
    assert_eq!(trace.course(60.0, |it| it.deadlines[1]), [None, Some(90.0), None]);
    assert_eq!(trace.course(60.0, |it| it.sizes[1]), [2]);
    assert!(trace.at(71.0).is_paused());
    assert_took(150.0, cut_over(&trace), 0.0);
}

#[test]
fn ephemeral_metadata_follows_each_revisions_part() {
    let labels = |role| json!({"labels": {"role": role}});
    let strategy = by_hand(json!({"previewMetadata": labels("preview"), "activeMetadata": labels("active")}));
    let trace = blue_green(2, strategy).at(60.0, Act::Promote).run();
    assert_eq!(trace.at(29.0).roles[0], "active");
    assert_eq!(trace.at(trace.first(30.0, |it| it.sizes[1] > 0)).roles[..2], ["active", "preview"]);
    assert_eq!(trace.at(59.0).roles[..2], ["active", "preview"]);
    assert_eq!(trace.at(61.0).roles[..2], ["plain", "active"]);
}

/// Case 3 in `examples/`.
#[test]
fn the_former_revision_goes_at_its_deadline_whatever_happens_to_the_annotation() {
    let script = blue_green(2, json!({"scaleDownDelaySeconds": 80}));
    let script = (48..100).fold(script, |it, at| it.fault(f64::from(at), Fault::Damage(Kind::ReplicaSet)));
    let trace = script.fault(101.0, Fault::Crash { role: Role::Replicas, down: 3 }).run();

    let deadlines = trace.course(47.5, |it| it.deadlines[0]);
    let deadline = trace.at(47.5).deadlines[0].expect("v0 has no deadline");
    assert!(deadlines.len() > 4, "the annotation was hardly damaged: {deadlines:?}");
    assert!(deadlines.iter().flatten().all(|it| *it == deadline), "{deadlines:?}");
    assert_took(cut_over(&trace), deadline, 80.0);
    let gone = trace.first(30.0, |it| it.sizes[0] < 2);
    assert!((deadline..deadline + 0.5).contains(&gone), "{gone}");
}

#[test]
fn a_deadline_that_a_person_sets_is_obeyed() {
    for seconds in [5, 90] {
        let script = blue_green(2, json!({"scaleDownDelaySeconds": 60}));
        let trace = script.at(50.0, Act::SetDeadline(seconds)).run();
        assert_took(50.0, trace.first(30.0, |it| it.sizes[0] == 0), seconds as f64);
    }
}

/// Case 4 in `examples/`.
#[test]
fn with_no_delay_the_former_revision_goes_once_drained_and_the_deployment_stays_at_zero() {
    let script = blue_green(1, json!({"scaleDownDelaySeconds": 0})).workload_ref();
    let trace = script.option("progressDeadlineSeconds", json!(20)).run();
    assert_took(cut_over(&trace), trace.first(30.0, |it| it.sizes[0] == 0), 15.0);
    assert!(trace.since(cut_over(&trace) + 1.0).all(Moment::is_healthy));
    // The edit at 30 s applies the Deployment's own count again.
    assert_eq!((trace.at(29.0).deployment_size, trace.course(31.0, |it| it.deployment_size)), (0, vec![0]));
}
