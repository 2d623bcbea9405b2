//! The strategy and its router.

use std::collections::BTreeSet;

use super::{
    Problem, Verdict, analysis, at_most, is_dns_word, not_negative, object_name, pod_count, quoted, require,
    steps, supported,
};
use crate::{
    CanaryStrategy, DestinationRuleRef, IntOrString, Istio, PingPong, TrafficRouting, VirtualServiceRef,
};

pub const CANARY: &str = "spec.strategy.canary";
const ROUTING: &str = "spec.strategy.canary.trafficRouting";
const MAX_MANAGED_ROUTES: usize = 64;
const MAX_VIRTUAL_SERVICES: usize = 64;

pub fn strategy(canary: &CanaryStrategy) -> Verdict {
    sizes(canary)?;
    let istio = canary.traffic_routing.as_ref().map(router).transpose()?;
    match &canary.ping_pong {
        Some(pair) => ping_pong(pair, canary)?,
        None => services(canary)?,
    }
    if let Some(istio) = istio {
        virtual_services(istio)?;
        istio.destination_rule.iter().try_for_each(destination_rule)?;
        managed_routes(canary, istio)?;
    } else {
        without_router(canary)?;
    }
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
        pod_count(&format!("{CANARY}.{field}"), written.as_ref())?;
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

fn without_router(canary: &CanaryStrategy) -> Verdict {
    let routed_only = [
        ("scaleDownDelaySeconds", canary.scale_down_delay_seconds.is_some()),
        ("dynamicStableScale", canary.dynamic_stable_scale),
    ];
    for (field, is_set) in routed_only {
        require!(
            !is_set,
            "{CANARY}.{field}",
            "Canary {field} can only be used with traffic routing",
            "remove it, or add trafficRouting.istio",
        );
    }
    Ok(())
}

fn router(routing: &TrafficRouting) -> Result<&Istio, Problem> {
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

fn ping_pong(pair: &PingPong, canary: &CanaryStrategy) -> Verdict {
    for (field, name) in [("pingService", &pair.ping_service), ("pongService", &pair.pong_service)] {
        require!(
            !name.is_empty(),
            "{CANARY}.pingPong.{field}",
            "Ping service and Pong service must to be set to use Ping-Pong feature",
            "name both Services",
        );
        object_name(&format!("{CANARY}.pingPong.{field}"), name)?;
    }
    require!(
        pair.ping_service != pair.pong_service,
        "{CANARY}.pingPong.pingService",
        "This rollout uses the same service for the ping and pong services, but two different services are required.",
        "give each a Service of its own",
    );
    let has_subsets = canary.istio().is_some_and(|istio| istio.destination_rule.is_some());
    require!(
        canary.stable_service.is_none() && canary.canary_service.is_none() && !has_subsets,
        "{CANARY}.pingPong",
        "Sluice does not support pingPong beside stableService, canaryService or a destinationRule",
        "keep one way to tell stable from canary",
    );
    Ok(())
}

fn services(canary: &CanaryStrategy) -> Verdict {
    for (field, name) in
        [("stableService", &canary.stable_service), ("canaryService", &canary.canary_service)]
    {
        require!(
            name.is_some() || canary.istio().is_none_or(|istio| istio.destination_rule.is_some()),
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
