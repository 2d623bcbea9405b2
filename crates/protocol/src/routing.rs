//! The handoff to the router.
//!
//! Traffic has two *sides*, stable and canary. Each points at one revision's pods, through a Service's
//! selector or a subset's labels, and has a weight. Extra backends are further Services with a weight each.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::{Index, IndexMut},
};

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use sluice_resources::{AlbStatus, HeaderRoute, MirrorRoute, Pairs, PodHash, RouterRefs};

use crate::OnAbort;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Routing {
    /// Absent while the spec is invalid: the router then keeps to the objects that it has marked.
    pub topology: Option<Topology>,
    /// Absent: only observe.
    pub traffic: Option<Traffic>,
    /// Replaces the router's own drain time.
    pub drain: Option<SignedDuration>,
    /// A longer drain for traffic that leaves the stable side.
    pub stable_drain: Option<SignedDuration>,
    /// It counts only together with `traffic`. An intent that only observes leaves the stored permission as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_abort: Option<OnAbort>,
}

/// The objects that carry a parent's traffic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    pub stable_service: Option<String>,
    pub canary_service: Option<String>,
    #[serde(flatten)]
    pub routers: RouterRefs,
    /// The names that managed routes may have, in order of precedence.
    pub managed_routes: Vec<String>,
    pub inherit_route: bool,
    /// The template's labels, which selectors and subsets must agree with. Empty: not known.
    pub pod_labels: Pairs,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    /// Absent: leave the side pointing where it does.
    pub stable: Option<PodHash>,
    pub canary: Option<PodHash>,
    /// The canary's weight. Stable gets what `extra` and the user's other destinations leave of the rest.
    pub weight: u32,
    /// The same weight out of `maxTrafficWeight`, where that is set. It counts only if it rounds up to `weight`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fine_weight: Option<u32>,
    /// Absent: leave the managed routes as they are.
    pub routes: Option<Vec<ManagedRoute>>,
    /// Stable has the pods for all traffic, so routes that the parent no longer names can go back to it.
    pub stable_takes_all: bool,
    /// Their weights come out of stable's share. A backend that is no longer listed is removed from the routes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extra: Vec<Backend>,
}

/// A Service besides the two sides that gets a share of the traffic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backend {
    /// In the parent's namespace. The router does not write it.
    pub service: String,
    /// The pods that the Service selects.
    pub hash: PodHash,
    pub weight: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ManagedRoute {
    Header(HeaderRoute),
    Mirror(MirrorRoute),
}

impl Topology {
    /// Whether weights steer the traffic. Otherwise only Service selectors and pod counts do.
    pub fn has_router(&self) -> bool {
        self.routers.has_weights()
    }

    /// A canary without a router may name no object at all.
    pub fn is_empty(&self) -> bool {
        self.stable_service.is_none() && self.canary_service.is_none() && !self.has_router()
    }

    /// Whether its sides are the Services and subsets of `other`, in the same roles.
    pub fn has_sides_of(&self, other: &Self) -> bool {
        (&self.stable_service, &self.canary_service) == (&other.stable_service, &other.canary_service)
            && self.routers.has_subsets_of(&other.routers)
    }

    /// Whether its sides are the two Services of `other`, each in the other's role.
    pub fn swaps(&self, other: &Self) -> bool {
        let by_services = |it: &Self| it.stable_service.is_some() && !it.routers.has_subsets();
        by_services(self)
            && by_services(other)
            && (&self.stable_service, &self.canary_service) == (&other.canary_service, &other.stable_service)
    }
}

impl ManagedRoute {
    pub fn name(&self) -> &str {
        match self {
            Self::Header(route) => &route.name,
            Self::Mirror(route) => &route.name,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RoutingSeen {
    /// What the objects say now.
    pub live: RouteBounds,
    /// The canary's weight in the routing object that gives it the least, where that is less than in another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lagging_weight: Option<u32>,
    /// What the user's other destinations have of the routing object that gives them the least.
    #[serde(default, skip_serializing_if = "is_default")]
    pub foreign_weight: u32,
    /// What proxies may hold: `live`, and all that has not drained.
    pub held: RouteBounds,
    /// The router has watched for less than a drain, so proxies may hold more than `held`.
    #[serde(rename = "blind")]
    pub drain_unknown: bool,
    /// The managed routes that exist.
    pub routes: BTreeSet<String>,
    /// Routes that the parent no longer names wait for [`Traffic::stable_takes_all`].
    #[serde(rename = "stranded")]
    pub has_dropped_routes: bool,
    /// Why the topology cannot be used: the field, the cause and the fix.
    pub problem: Option<String>,
    /// Someone keeps undoing the router's writes.
    pub fight: Option<String>,
    /// Why a gateway or a load balancer has not taken up a route as it is now. Until it does, the intent is not applied
    /// and no drain starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unaccepted: Option<String>,
    /// For `status.albs`. Absent unless the router verifies a load balancer, and empty while it has nothing new to say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load_balancers: Option<Vec<AlbStatus>>,
    /// The labels that each side needs of a pod, besides its hash.
    #[serde(default, skip_serializing_if = "is_default")]
    pub selectors: BySide<Pairs>,
    /// As stored in the ownership records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_abort: Option<OnAbort>,
    /// Because of an abort, the router gives the aborted revision less than the intent does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrules: bool,
    /// The parts of the intent that the router cannot or may not write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stuck: Stuck,
}

/// Which moves stay unwritten for now. Any other may land before the next intent arrives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stuck {
    /// The weights and the managed routes, on every object that has yet to get them.
    pub weights: bool,
    pub selectors: BySide<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Stable,
    Canary,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Stable, Self::Canary];

    pub fn other(self) -> Self {
        if self == Self::Stable { Self::Canary } else { Self::Stable }
    }
}

/// One value for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BySide<T> {
    pub stable: T,
    pub canary: T,
}

impl<T> BySide<T> {
    pub fn map<U>(&self, of: impl Fn(&T) -> U) -> BySide<U> {
        BySide { stable: of(&self.stable), canary: of(&self.canary) }
    }
}

impl<T> Index<Side> for BySide<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        if side == Side::Stable { &self.stable } else { &self.canary }
    }
}

impl<T> IndexMut<Side> for BySide<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        if side == Side::Stable { &mut self.stable } else { &mut self.canary }
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An upper bound on where traffic goes, over any mix of some versions of the routing objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RouteBounds {
    pub stable: SideBounds,
    pub canary: SideBounds,
    /// The extra backends, by the names of their Services.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, SideBounds>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SideBounds {
    /// In order, each once.
    pub hashes: Vec<PodHash>,
    /// The side may name no hash, and so select pods of every revision and of a Deployment.
    pub unpinned: bool,
    /// Its highest weight.
    pub weight: u32,
    /// Another route leads to it: a managed one to the canary, or one of the user's to stable or a backend.
    pub routed: bool,
}

impl SideBounds {
    pub fn add(&mut self, hash: PodHash) {
        if let Err(place) = self.hashes.binary_search(&hash) {
            self.hashes.insert(place, hash);
        }
    }

    pub fn selects(&self, hash: &str) -> bool {
        self.hashes.iter().any(|it| **it == *hash)
    }

    pub fn widen(&mut self, other: &Self) {
        other.hashes.iter().for_each(|hash| self.add(hash.clone()));
        self.unpinned |= other.unpinned;
        self.weight = self.weight.max(other.weight);
        self.routed |= other.routed;
    }

    /// The one revision that the side points at.
    pub fn only_hash(&self) -> Option<&PodHash> {
        self.hashes.first().filter(|_| self.hashes.len() == 1 && !self.unpinned)
    }
}

impl RouteBounds {
    /// The weight that an intent would ask for to get these routes. The user's other destinations keep a canary that
    /// has all of our share below 100.
    pub fn asked_weight(&self) -> u32 {
        let is_alone = self.stable.weight == 0 && self.extra.values().all(|backend| backend.weight == 0);
        if is_alone && self.canary.weight > 0 { 100 } else { self.canary.weight }
    }

    pub fn widen(&mut self, other: &Self) {
        self.stable.widen(&other.stable);
        self.canary.widen(&other.canary);
        self.widen_extra(other);
    }

    pub fn widen_extra(&mut self, other: &Self) {
        for (service, bounds) in &other.extra {
            self.extra.entry(service.clone()).or_default().widen(bounds);
        }
    }

    /// The two sides, and then the extra backends.
    pub fn backends(&self) -> impl Iterator<Item = &SideBounds> {
        [&self.stable, &self.canary].into_iter().chain(self.extra.values())
    }

    /// The most traffic, in percent, that one revision can get.
    pub fn share(&self, hash: &str) -> u32 {
        self.backends().filter(|side| side.selects(hash)).map(|side| side.weight).sum::<u32>().min(100)
    }
}

impl Index<Side> for RouteBounds {
    type Output = SideBounds;

    fn index(&self, side: Side) -> &SideBounds {
        if side == Side::Stable { &self.stable } else { &self.canary }
    }
}

impl Traffic {
    pub fn hash(&self, side: Side) -> Option<&PodHash> {
        if side == Side::Stable { self.stable.as_ref() } else { self.canary.as_ref() }
    }

    pub fn hash_mut(&mut self, side: Side) -> &mut Option<PodHash> {
        if side == Side::Stable { &mut self.stable } else { &mut self.canary }
    }

    /// This traffic with one side pointed at a revision.
    pub fn pointing(&self, side: Side, hash: &PodHash) -> Self {
        let mut traffic = self.clone();
        *traffic.hash_mut(side) = Some(hash.clone());
        traffic
    }

    /// The most weight that a side gets on any route.
    pub fn weight_of(&self, side: Side) -> u32 {
        match side {
            Side::Stable if self.stable_takes_all => 100,
            Side::Stable => 100_u32.saturating_sub(self.weight_off_stable()),
            Side::Canary => self.weight,
        }
    }

    /// The managed routes that this traffic has, or leaves in place.
    pub fn route_names(&self, seen: &RoutingSeen) -> BTreeSet<String> {
        match &self.routes {
            Some(routes) => routes.iter().map(|route| route.name().to_owned()).collect(),
            None => seen.routes.clone(),
        }
    }

    pub fn bounds(&self) -> RouteBounds {
        let side = |hash: &Option<PodHash>, weight, routed| SideBounds {
            hashes: hash.iter().cloned().collect(),
            unpinned: false,
            weight,
            routed,
        };
        let has_routes = self.routes.as_ref().is_some_and(|routes| !routes.is_empty());
        let backend = |it: &Backend| (it.service.clone(), side(&Some(it.hash.clone()), it.weight, false));
        RouteBounds {
            stable: side(&self.stable, self.weight_of(Side::Stable), false),
            canary: side(&self.canary, self.weight, has_routes),
            extra: self.extra.iter().map(backend).collect(),
        }
    }

    /// The weights of the canary and the extra backends together.
    fn weight_off_stable(&self) -> u32 {
        self.extra.iter().map(|backend| backend.weight).fold(self.weight, u32::saturating_add)
    }
}

impl Routing {
    pub(crate) fn out_of_range(&self) -> Option<&'static str> {
        let sane = SignedDuration::ZERO..=SignedDuration::from_secs(i32::MAX.into());
        if [self.drain, self.stable_drain].iter().flatten().any(|drain| !sane.contains(drain)) {
            return Some("an impossible drain time");
        }
        let traffic = self.traffic.as_ref()?;
        if traffic.weight_off_stable() > 100 {
            return Some("a weight above 100");
        }
        let mut services = BTreeSet::new();
        let is_listed_once = traffic.extra.iter().all(|backend| services.insert(&backend.service));
        (!is_listed_once).then_some("a backend that is listed twice")
    }
}

impl RoutingSeen {
    /// The weight that every route gives the canary, at least.
    pub fn least_canary_weight(&self) -> u32 {
        let RouteBounds { stable, canary, extra } = &self.live;
        let left =
            extra.values().map(|backend| backend.weight).fold(100 - stable.weight, u32::saturating_sub);
        self.lagging_weight.unwrap_or(100).min(canary.weight).min(left)
    }

    pub(crate) fn out_of_range(&self) -> Option<&'static str> {
        self.live
            .backends()
            .chain(self.held.backends())
            .any(|side| side.weight > 100)
            .then_some("a weight above 100")
    }
}
