//! The rules under blue-green, without a router, and with `pingPong`.

use serde_json::{Value, json};
use sluice_resources::{Kind, keys};
use sluice_rules::{
    Rule::*,
    Writer::{Other, Router},
};

use crate::history::{History, twins};

impl History {
    fn select(self, service: &str, hash: &str) -> Self {
        self.patch(Router, Kind::Service, service, json!({"spec": {"selector": {keys::POD_HASH: hash}}}))
    }

    /// Revision `v1` has 10 pods and both Services, and `v2` has just been seen.
    fn with_services(services: [&str; 2], strategy: Value) -> Self {
        let create = |it: Self, name| it.patch(Other, Kind::Service, name, json!({}));
        let history = services.into_iter().fold(Self::empty(), create).install(strategy);
        services.into_iter().fold(history, |it, name| it.select(name, "v1")).wait(20).newest("v2")
    }

    fn newest(self, hash: &str) -> Self {
        self.status(json!({"phase": "Progressing", "currentPodHash": hash, "currentStepIndex": 0}))
            .waiting(true)
    }

    fn pods(self, hash: &str, pods: u32) -> Self {
        self.size(hash, pods).available(hash, pods)
    }

    fn pause(self, reason: &str) -> Self {
        let pause = json!({"reason": reason, "startTime": self.time(0)});
        self.status(json!({"phase": "Paused", "controllerPause": true, "pauseConditions": [pause]}))
    }

    fn resume(self) -> Self {
        self.user(json!({"status": {"pauseConditions": null}})).status(json!({"controllerPause": false}))
    }
}

/// Revision `v2` has all its pods, and the preview Service.
fn previewing(mut options: Value) -> History {
    json_patch::merge(&mut options, &json!({"activeService": "active", "previewService": "preview"}));
    let history = History::with_services(["active", "preview"], json!({"blueGreen": options}));
    history.select("preview", "v2").pods("v2", 10).wait(5)
}

fn cut_over(history: History) -> History {
    history.select("active", "v2").status(json!({"stableRS": "v2", "phase": "Healthy"}))
}

/// At 30%, the counts are 3 and 7. It may have 13 pods, and must have 8.
fn rolling(mut options: Value) -> History {
    let canary = json!({"stableService": "stable", "canaryService": "canary", "steps": [{"setWeight": 30}, {"pause": {}}]});
    json_patch::merge(&mut options, &canary);
    History::with_services(["stable", "canary"], json!({"canary": options})).wait(5)
}

#[test]
fn the_active_service_needs_every_pod_and_keeps_them_for_a_drain() {
    twins(Capacity, 10, 9, |pods| previewing(json!({})).available("v2", pods).wait(5).select("active", "v2"));
    twins(Capacity, 15, 14, |wait| {
        cut_over(previewing(json!({"scaleDownDelaySeconds": 0}))).wait(wait).size("v1", 9)
    });
}

#[test]
fn the_preview_service_needs_no_pod_and_follows_the_newest() {
    twins(Converge, "v3", "v2", |hash| {
        previewing(json!({})).newest("v3").select("preview", hash).size("v2", 0).rest()
    });
}

#[test]
fn a_cut_over_waits_for_the_pause() {
    let paused = |options| previewing(options).pause("BlueGreenPause");
    twins(ObservedSteps, 20, 19, |wait| cut_over(paused(json!({"autoPromotionSeconds": 20})).wait(wait)));
    twins(
        ObservedSteps,
        History::resume as fn(_) -> _,
        |it| it,
        |then| {
            cut_over(then(
                paused(json!({"autoPromotionEnabled": false, "autoPromotionSeconds": 20})).wait(30),
            ))
        },
    );
    twins(ObservedSteps, false, true, |paused| {
        cut_over(previewing(json!({})).user(json!({"spec": {"paused": paused}})).wait(5))
    });
    twins(ObservedSteps, 1, 3, |wait| previewing(json!({})).abort().wait(wait).select("active", "v2"));
}

#[test]
fn only_a_former_stable_that_is_still_up_comes_back_without_a_pause() {
    twins(ObservedSteps, 10, 0, |size| {
        let history = previewing(json!({"autoPromotionEnabled": false})).pause("BlueGreenPause").resume();
        let history = cut_over(history).wait(30).pods("v1", size).wait(5);
        history.newest("v1").pods("v1", 10).wait(5).select("active", "v1")
    });
}

#[test]
fn a_blue_green_promotion_follows_the_cut_over_and_starts_the_delay() {
    twins(ObservedSteps, "v2", "v1", |hash| {
        previewing(json!({})).select("active", hash).status(json!({"stableRS": "v2"}))
    });
    twins(Retire, 30, 29, |wait| cut_over(previewing(json!({}))).wait(wait).size("v1", 0));
}

#[test]
fn the_preview_service_does_not_call_a_retirement_off() {
    twins(Retire, 0, 10, |size| {
        let history = previewing(json!({})).abort().wait(5);
        let deadline = history.time(25);
        history.stamp("v2", Some(deadline)).wait(25).size("v2", size).wait(5)
    });
}

#[test]
fn a_paused_preview_has_its_own_size() {
    twins(Converge, 2, 10, |pods| {
        let options = json!({"autoPromotionEnabled": false, "previewReplicaCount": 2});
        previewing(options).pods("v2", pods).pause("BlueGreenPause").rest()
    });
}

#[test]
fn a_plain_canary_keeps_to_both_limits() {
    twins(Budget, 3, 4, |size| rolling(json!({})).size("v2", size));
    twins(Budget, 8, 7, |size| rolling(json!({})).size("v2", 3).size("v1", size));
    twins(Budget, 1, 0, |pods| rolling(json!({"maxUnavailable": 0})).pods("v2", pods).size("v1", 9));
    // Pods that are not available may always go.
    twins(Budget, 5, 4, |size| rolling(json!({})).available("v1", 5).wait(5).size("v1", size));
}

#[test]
fn a_plain_canarys_service_moves_only_to_a_pod() {
    twins(Capacity, 1, 0, |pods| rolling(json!({})).pods("v2", pods).select("canary", "v2"));
}

#[test]
fn a_plain_step_waits_for_its_counts_and_a_promotion_for_every_pod() {
    for bad in [(2, 8), (3, 8)] {
        let at = |(canary, stable)| rolling(json!({})).pods("v2", canary).pods("v1", stable).wait(5);
        twins(ObservedSteps, (3, 7), bad, |counts| at(counts).step(1));
        twins(Converge, (3, 7), bad, |counts| at(counts).pause("CanaryPauseStep").rest());
    }
    twins(ObservedSteps, 10, 9, |pods| {
        rolling(json!({"maxSurge": "100%"}))
            .pods("v2", pods)
            .user(json!({"status": {"currentStepIndex": 9}}))
            .status(json!({"stableRS": "v2"}))
    });
}

/// Revision `v2` has all its pods, the Service `ping`, and a weight of 100.
fn pinging() -> History {
    let canary = json!({
        "pingPong": {"pingService": "ping", "pongService": "pong"},
        "trafficRouting": {"istio": {"virtualService": {"name": "web"}}},
    });
    let history = History::with_services(["ping", "pong"], json!({"canary": canary}));
    let history = history.patch(Other, Kind::VirtualService, "web", serve(0));
    history.pods("v2", 10).select("ping", "v2").wait(20).patch(
        Router,
        Kind::VirtualService,
        "web",
        serve(100),
    )
}

fn serve(ping: i32) -> Value {
    let to = |host, weight| json!({"destination": {"host": host}, "weight": weight});
    json!({"spec": {"hosts": ["web"], "http": [{"route": [to("ping", ping), to("pong", 100 - ping)]}]}})
}

fn promote(history: History, stable: &str) -> History {
    history.status(json!({"phase": "Healthy", "stableRS": "v2", "canary": {"stablePingPong": stable}}))
}

#[test]
fn ping_and_pong_swap_roles_at_a_promotion() {
    twins(ObservedSteps, "ping", "pong", |stable| promote(pinging(), stable));
    twins(Converge, 100, 0, |ping| {
        let history = promote(pinging(), "ping").wait(15).select("pong", "v2").wait(30).size("v1", 0);
        history.patch(Router, Kind::VirtualService, "web", serve(ping)).rest()
    });
}

#[test]
fn a_service_leaves_a_revision_only_once_its_weight_has_drained() {
    twins(Capacity, 15, 14, |wait| promote(pinging(), "ping").wait(wait).select("pong", "v2"));
}

#[test]
fn a_swap_hides_no_traffic() {
    twins(Capacity, 10, 9, |size| promote(pinging(), "ping").size("v2", size));
}
