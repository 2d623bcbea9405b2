//! The strategy and its router.

use std::collections::BTreeSet;

use super::{
    Problem, Verdict, analysis, at_most, is_dns_word, not_negative, object_name, quoted, require, steps,
    supported,
};
use crate::{
    CanaryStrategy, DestinationRuleRef, IntOrString, Istio, Strategy, TrafficRouting, VirtualServiceRef,
};

pub const CANARY: &str = "spec.strategy.canary";
const ROUTING: &str = "spec.strategy.canary.trafficRouting";
const MAX_MANAGED_ROUTES: usize = 64;
const MAX_VIRTUAL_SERVICES: usize = 64;

pub fn strategy(strategy: &Strategy) -> Verdict {
    require!(
        strategy.canary.is_none() || strategy.blue_green.is_none(),
        "spec.strategy",
        "Multiple Strategies can not be listed",
        "remove blueGreen",
    );
    supported(
        "spec.strategy",
        &[("blueGreen", &strategy.blue_green)],
        "use canary with trafficRouting.istio",
    )?;
    let Some(canary) = &strategy.canary else {
        let fault =
            "Required value: Rollout has missing field '.spec.strategy.canary or .spec.strategy.blueGreen'";
        return Err(Problem::new("spec.strategy", fault, "add canary with trafficRouting.istio"));
    };
    let extras = [("antiAffinity", &canary.anti_affinity), ("pingPong", &canary.ping_pong)];
    supported(CANARY, &extras, "remove it")?;
    sizes(canary)?;
    let istio = router(canary.traffic_routing.as_ref())?;
    services(canary, istio)?;
    virtual_services(istio)?;
    istio.destination_rule.iter().try_for_each(destination_rule)?;
    managed_routes(canary, istio)?;
    canary.analysis.iter().try_for_each(|it| analysis::background(&format!("{CANARY}.analysis"), it))?;
    steps::all(canary)
}

fn sizes(canary: &CanaryStrategy) -> Verdict {
    let threshold = canary.replica_progress_threshold.as_ref();
    not_negative(
        CANARY,
        &[
            ("scaleDownDelaySeconds", canary.scale_down_delay_seconds),
            ("scaleDownDelayRevisionLimit", canary.scale_down_delay_revision_limit),
            ("abortScaleDownDelaySeconds", canary.abort_scale_down_delay_seconds),
            ("minPodsPerReplicaSet", canary.min_pods_per_replica_set),
            ("replicaProgressThreshold.value", threshold.map(|threshold| threshold.value)),
        ],
    )?;
    for (field, written) in [("maxSurge", &canary.max_surge), ("maxUnavailable", &canary.max_unavailable)] {
        let Some(written) = written else { continue };
        let value = quoted(&written.to_string());
        require!(
            written.pods_of(100).is_some(),
            "{CANARY}.{field}",
            "Invalid value: {value}",
            "write a number of pods such as 2, or a percentage such as 25%",
        );
    }
    let is_zero =
        |written: &Option<IntOrString>| written.as_ref().and_then(|size| size.pods_of(100)) == Some(0);
    require!(
        !(is_zero(&canary.max_surge) && is_zero(&canary.max_unavailable)),
        "{CANARY}.maxSurge",
        "MaxSurge and MaxUnavailable both can not be zero",
        "raise one of them",
    );
    Ok(())
}

fn router(routing: Option<&TrafficRouting>) -> Result<&Istio, Problem> {
    let Some(routing) = routing else {
        let fault = "Required value: Sluice does not support a canary without traffic routing";
        return Err(Problem::new(ROUTING, fault, "add trafficRouting.istio"));
    };
    let others = [
        ("alb", &routing.alb),
        ("ambassador", &routing.ambassador),
        ("apisix", &routing.apisix),
        ("appMesh", &routing.app_mesh),
        ("nginx", &routing.nginx),
        ("plugins", &routing.plugins),
        ("smi", &routing.smi),
        ("traefik", &routing.traefik),
    ];
    supported(ROUTING, &others, "remove it, and route with trafficRouting.istio")?;
    require!(
        routing.max_traffic_weight.is_none(),
        "{ROUTING}.maxTrafficWeight",
        "Canary maxTrafficWeight in traffic routing only supported in Nginx and Plugins",
        "remove it, and give weights out of 100",
    );
    let missing =
        || Problem::new(format_args!("{ROUTING}.istio"), "Required value", "name a VirtualService there");
    routing.istio.as_ref().ok_or_else(missing)
}

fn services(canary: &CanaryStrategy, istio: &Istio) -> Verdict {
    for (field, name) in
        [("stableService", &canary.stable_service), ("canaryService", &canary.canary_service)]
    {
        require!(
            name.is_some() || istio.destination_rule.is_some(),
            "{CANARY}.{field}",
            "Canary service and Stable service must to be set to use Traffic Routing",
            "name both Services, or add trafficRouting.istio.destinationRule",
        );
        name.iter().try_for_each(|name| object_name(&format!("{CANARY}.{field}"), name))?;
    }
    require!(
        canary.stable_service.is_none() || canary.stable_service != canary.canary_service,
        "{CANARY}.stableService",
        "This rollout uses the same service for the stable and canary services, but two different services are required.",
        "give the canary a Service of its own",
    );
    Ok(())
}

fn virtual_services(istio: &Istio) -> Verdict {
    require!(
        istio.virtual_service.is_some() == istio.virtual_services.is_empty(),
        "{ROUTING}.istio",
        "either VirtualService or VirtualServices must be configured",
        "set exactly one of virtualService and virtualServices",
    );
    let list = format!("{ROUTING}.istio.virtualServices");
    at_most(&list, istio.virtual_services.len(), MAX_VIRTUAL_SERVICES)?;
    if let Some(only) = &istio.virtual_service {
        return virtual_service(&format!("{ROUTING}.istio.virtualService"), only);
    }
    (0..)
        .zip(&istio.virtual_services)
        .try_for_each(|(index, each)| virtual_service(&format!("{list}[{index}]"), each))
}

fn virtual_service(path: &str, reference: &VirtualServiceRef) -> Verdict {
    object_name(&format!("{path}.name"), &reference.name)?;
    let tls = reference.tls_routes.iter().enumerate().map(|(index, route)| ("tlsRoutes", index, route.port));
    let tcp = reference.tcp_routes.iter().enumerate().map(|(index, route)| ("tcpRoutes", index, route.port));
    for (field, index, port) in tls.chain(tcp) {
        let Some(port) = port else { continue };
        require!(
            (1..=65535).contains(&port),
            "{path}.{field}[{index}].port",
            "Invalid value: {port}",
            "write a port between 1 and 65535",
        );
    }
    Ok(())
}

fn destination_rule(rule: &DestinationRuleRef) -> Verdict {
    let path = format!("{ROUTING}.istio.destinationRule");
    object_name(&format!("{path}.name"), &rule.name)?;
    let own =
        [("canarySubsetName", &rule.canary_subset_name), ("stableSubsetName", &rule.stable_subset_name)];
    let additional = rule.additional_subset_names.iter().map(|name| ("additionalSubsetNames", name));
    let mut seen = BTreeSet::new();
    for (field, name) in own.into_iter().chain(additional) {
        let value = quoted(name);
        require!(
            name.len() <= 63 && is_dns_word(name),
            "{path}.{field}",
            "Invalid value: {value}: Istio allows no such subset name",
            "use 1 to 63 lower-case letters, digits and '-'",
        );
        require!(
            seen.insert(name),
            "{path}.{field}",
            "Duplicate value: {value}",
            "give each role a subset of its own"
        );
    }
    Ok(())
}

fn managed_routes(canary: &CanaryStrategy, istio: &Istio) -> Verdict {
    let path = format!("{ROUTING}.managedRoutes");
    at_most(&path, canary.managed_routes().count(), MAX_MANAGED_ROUTES)?;
    let mut seen = BTreeSet::new();
    for (index, name) in canary.managed_routes().enumerate() {
        let value = quoted(name);
        require!(!name.is_empty(), "{path}[{index}].name", "Required value", "name the route");
        require!(
            seen.insert(name),
            "{path}[{index}].name",
            "Duplicate value: {value}",
            "list each route once"
        );
        require!(
            istio
                .virtual_services()
                .iter()
                .flat_map(|reference| &reference.routes)
                .all(|weighted| weighted != name),
            "{path}[{index}].name",
            "Invalid value: {value}: the VirtualService's routes list it too, and a managed route is deleted after each update",
            "give the managed route a name of its own",
        );
    }
    Ok(())
}
