//! The list of routers. Only this file, `kinds` and a router's own files name that router.

mod alb;
mod gateway_api;
mod ingress;
mod istio;
mod kinds;
mod nginx;
mod openshift;
mod spec;
mod traefik;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluice_judge::Source;

pub use self::{
    alb::*, gateway_api::*, ingress::*, istio::*, kinds::*, nginx::*, openshift::*, spec::*, traefik::*,
};
use crate::{
    HeaderRoute, JudgedSides, Key, RouterInfo, SpecError, Step, Unsupported,
    spec_error::quoted,
    validate::{Checked, ROUTING, require},
};

pub const ROUTERS: [&RouterInfo; 6] =
    [&istio::INFO, &gateway_api::INFO, &nginx::INFO, &alb::INFO, &traefik::INFO, &openshift::INFO];

/// For a message that offers a choice of routers: what `word` gives for each, as in "a, b or c".
pub(crate) fn list_routers(word: impl Fn(&RouterInfo) -> Option<String>) -> String {
    let mut words: Vec<_> = ROUTERS.into_iter().filter_map(word).collect();
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} or {last}", words.join(", ")) }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct TrafficRouting {
    pub istio: Option<Istio>,
    pub nginx: Option<Box<Nginx>>,
    pub alb: Option<Box<Alb>>,
    pub traefik: Option<Box<Traefik>>,
    pub plugins: Plugins,
    pub managed_routes: Vec<ManagedRouteRef>,
    /// What a step's weight is a part of, in place of 100.
    pub max_traffic_weight: Option<i32>,
    pub ambassador: Unsupported,
    pub apisix: Unsupported,
    pub app_mesh: Unsupported,
    pub smi: Unsupported,
}

/// The routers that are plugins of Argo Rollouts. Sluice reads their settings, and runs no plugin.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Plugins {
    #[serde(rename = "argoproj-labs/gatewayAPI")]
    pub gateway_api: Option<Box<GatewayApi>>,
    #[serde(rename = "argoproj-labs/openshift")]
    pub openshift: Option<Box<OpenShift>>,
    #[serde(flatten)]
    pub others: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct ManagedRouteRef {
    pub name: String,
}

fn erased<R: RouterSpec>(spec: &Option<Box<R>>) -> Option<&dyn RouterSpec> {
    spec.as_deref().map(|it| it as &dyn RouterSpec)
}

impl TrafficRouting {
    pub(crate) fn routers(&self) -> impl Iterator<Item = &dyn RouterSpec> {
        let Self { istio, nginx, alb, traefik, plugins, .. } = self;
        let istio = istio.as_ref().map(|it| it as &dyn RouterSpec);
        let (gateway_api, openshift) = (erased(&plugins.gateway_api), erased(&plugins.openshift));
        [istio, gateway_api, erased(nginx), erased(alb), erased(traefik), openshift].into_iter().flatten()
    }

    /// The Prometheus series that may show the two sides, the likeliest first. Gateway API and the NGINX annotations
    /// have several implementations, and the spec does not say which one runs.
    pub(crate) fn series(&self, sides: &JudgedSides) -> Vec<Source> {
        let mut sources: Vec<_> = self.routers().flat_map(|router| router.series(sides)).collect();
        let ingresses = self.nginx.as_ref().map(|it| it.stable_ingresses());
        sources.extend(
            ingresses.and_then(|it| traefik::series::of_ingresses(sides, it, "kubernetesingressnginx")),
        );
        if self.plugins.gateway_api.is_some() {
            sources.extend(
                traefik::series::of_gateway(sides).into_iter().chain(istio::series::by_service(sides)),
            );
        }
        sources
    }

    /// `maxTrafficWeight`, or 100 if that is unset or invalid.
    pub fn total_weight(&self) -> u32 {
        self.max_traffic_weight.and_then(|total| total.try_into().ok()).unwrap_or(0).max(100)
    }

    pub(crate) fn refs(&self, steps: &[Step]) -> RouterRefs {
        let header_steps = steps.iter().filter(|_| self.plugins.gateway_api.is_some());
        RouterRefs {
            istio: self.istio.as_ref().map(IstioRefs::of).unwrap_or_default(),
            gateway_api: self.plugins.gateway_api.clone(),
            nginx: self.nginx.clone(),
            alb: self.alb.clone(),
            traefik: self.traefik.clone(),
            openshift: self.plugins.openshift.clone(),
            total_weight: self.max_traffic_weight.map(|_| self.total_weight()),
            header_steps: header_steps.filter_map(|step| step.set_header_route.as_deref().cloned()).collect(),
        }
    }

    /// Refuses the routers that Sluice lacks, and settings that name none.
    pub(crate) fn check_choice(&self) -> Checked {
        let gateway_api = gateway_api::INFO.path();
        for (field, name, settings) in [("smi", "SMI", &self.smi), ("appMesh", "App Mesh", &self.app_mesh)] {
            require!(
                settings.is_none(),
                "{ROUTING}.{field}",
                "Sluice does not support {field}, as {name} has reached its end of life",
                "split the traffic in a Gateway API route, and name that in {gateway_api}",
            );
        }
        let routers = list_routers(|router| Some(router.name.to_owned()));
        for (field, settings) in [("ambassador", &self.ambassador), ("apisix", &self.apisix)] {
            require!(
                settings.is_none(),
                "{ROUTING}.{field}",
                "Sluice does not support {field}",
                "remove it, and route with {routers}",
            );
        }
        if let Some(name) = self.plugins.others.keys().next() {
            let built_in = list_routers(|router| router.plugin.map(quoted));
            return Err(SpecError::new(
                format_args!("{ROUTING}.plugins[{}]", quoted(name)),
                "Sluice does not support this plugin",
                format_args!("use {built_in}, which are built in"),
            ));
        }
        require!(
            self.routers().next().is_some(),
            "{ROUTING}",
            "Required value: no router is named",
            "add the settings for {routers}",
        );
        Ok(())
    }
}

/// Each router's part of a routing intent. A new router's part must be optional on the wire.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RouterRefs {
    #[serde(flatten)]
    pub istio: IstioRefs,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gateway_api: Option<Box<GatewayApi>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nginx: Option<Box<Nginx>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alb: Option<Box<Alb>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traefik: Option<Box<Traefik>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub openshift: Option<Box<OpenShift>>,
    /// `maxTrafficWeight`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_weight: Option<u32>,
    /// Every header step. The Gateway API plugin may have left a rule for one that has no name to know it by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub header_steps: Vec<HeaderRoute>,
}

impl RouterRefs {
    fn beside_istio(&self) -> impl Iterator<Item = &dyn RouterSpec> {
        let Self { gateway_api, nginx, alb, traefik, openshift, .. } = self;
        [erased(gateway_api), erased(nginx), erased(alb), erased(traefik), erased(openshift)]
            .into_iter()
            .flatten()
    }

    /// Whether it names a router that format version 1 does not have.
    pub fn has_later_router(&self) -> bool {
        self.beside_istio().next().is_some()
    }

    /// Whether any object is named that holds weights.
    pub fn has_weights(&self) -> bool {
        self.istio.has_weights() || self.has_later_router()
    }

    /// Whether the two sides are subsets instead of Services.
    pub fn has_subsets(&self) -> bool {
        self.istio.has_subsets()
    }

    /// Whether both name the same subsets, or neither names any.
    pub fn has_subsets_of(&self, other: &Self) -> bool {
        self.istio.destination_rule == other.istio.destination_rule
    }

    /// The objects that hold the weights, as messages name them.
    pub fn title(&self) -> String {
        let named = self.beside_istio().flat_map(|router| router.objects(&Key::default()));
        let titles = named.filter_map(|it| match it.found {
            Found::ByName => Some(format!("{} {}", it.kind.name(), it.key.name)),
            Found::ByLabels(selector) => Some(format!("each {} with {selector}", it.kind.name())),
            Found::IfPresent => None,
        });
        let istio = self.istio.has_weights().then(|| self.istio.title());
        istio.into_iter().chain(titles).collect::<Vec<_>>().join(", ")
    }
}
