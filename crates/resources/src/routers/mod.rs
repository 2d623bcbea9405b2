//! The list of routers. Only this file and a router's own folder name that router.

mod istio;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::istio::*;
use crate::{Key, KindInfo, Meta, Pairs, RouterInfo, RoutingResource, Unsupported, validate::Checked};

pub const ROUTERS: [&RouterInfo; 1] = [&istio::INFO];

/// For a message that offers a choice of routers: what `word` gives for each, joined by "or".
pub(crate) fn list_routers(word: impl Fn(&RouterInfo) -> Option<String>) -> String {
    ROUTERS.into_iter().filter_map(word).collect::<Vec<_>>().join(" or ")
}

/// One router's settings in a Rollout.
pub trait RouterSpec {
    fn info(&self) -> &'static RouterInfo;

    /// The objects that the settings name.
    fn objects(&self, rollout: &Key) -> Vec<RoutingRef>;

    /// The stable and the canary subset, if these take the place of two Services.
    fn subsets(&self) -> Option<[&String; 2]> {
        None
    }

    fn check(&self) -> Checked;

    /// Judges one name in `managedRoutes`, which is at `path`.
    fn check_managed_route(&self, _path: &str, _name: &str) -> Checked {
        Ok(())
    }
}

/// An object that a router's settings name.
pub struct RoutingRef {
    /// The path of the field that names it.
    pub field: String,
    pub kind: RoutingKind,
    pub key: Key,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct TrafficRouting {
    pub istio: Option<Istio>,
    pub managed_routes: Vec<ManagedRouteRef>,
    pub max_traffic_weight: Unsupported,
    pub alb: Unsupported,
    pub ambassador: Unsupported,
    pub apisix: Unsupported,
    pub app_mesh: Unsupported,
    pub nginx: Unsupported,
    pub plugins: Unsupported,
    pub smi: Unsupported,
    pub traefik: Unsupported,
}

impl TrafficRouting {
    pub(crate) fn routers(&self) -> impl Iterator<Item = &dyn RouterSpec> {
        [self.istio.as_ref().map(|it| it as &dyn RouterSpec)].into_iter().flatten()
    }

    pub(crate) fn refs(&self) -> RouterRefs {
        RouterRefs { istio: self.istio.as_ref().map(IstioRefs::of).unwrap_or_default() }
    }

    pub(crate) fn require_router(&self) -> Checked {
        self.routers().next().map(drop).ok_or_else(istio::missing)
    }
}

/// Each router's part of a routing intent. A new router's part must be optional on the wire.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RouterRefs {
    #[serde(flatten)]
    pub istio: IstioRefs,
}

impl RouterRefs {
    /// Whether any object is named that holds weights.
    pub fn has_weights(&self) -> bool {
        self.istio.has_weights()
    }

    /// Whether the two sides are subsets instead of Services.
    pub fn has_subsets(&self) -> bool {
        self.istio.has_subsets()
    }

    /// The objects that hold the weights, as messages name them.
    pub fn title(&self) -> String {
        self.istio.title()
    }
}

/// Defines [`RoutingKind`] and [`RoutingObject`] with a variant for each type, which is named like its kind.
macro_rules! routing_kinds {
    ($($kind:ident),+) => {
        /// The kinds that belong to a router.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum RoutingKind {
            $($kind),+
        }

        impl RoutingKind {
            pub const ALL: &[Self] = &[$(Self::$kind),+];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => stringify!($kind)),+
                }
            }

            pub const fn info(self) -> &'static KindInfo {
                match self {
                    $(Self::$kind => &$kind::INFO),+
                }
            }
        }

        /// An object of a [`RoutingKind`].
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum RoutingObject {
            $($kind(Box<$kind>)),+
        }

        impl RoutingObject {
            pub(crate) fn decode(kind: RoutingKind, json: &Value) -> serde_json::Result<Self> {
                match kind {
                    $(RoutingKind::$kind => Box::deserialize(json).map(Self::$kind)),+
                }
            }

            pub fn kind(&self) -> RoutingKind {
                match self {
                    $(Self::$kind(_) => RoutingKind::$kind),+
                }
            }

            pub(crate) fn meta(&self) -> &Meta {
                match self {
                    $(Self::$kind(it) => &it.metadata),+
                }
            }

            pub(crate) fn meta_mut(&mut self) -> &mut Meta {
                match self {
                    $(Self::$kind(it) => &mut it.metadata),+
                }
            }

            /// Whether it has an HTTP route of this name.
            pub fn has_route(&self, name: &str) -> bool {
                match self {
                    $(Self::$kind(it) => it.has_route(name)),+
                }
            }

            /// The labels by which one of its subsets selects pods.
            pub fn subset_labels(&self, name: &str) -> Option<&Pairs> {
                match self {
                    $(Self::$kind(it) => it.subset_labels(name)),+
                }
            }
        }
    };
}

routing_kinds!(VirtualService, DestinationRule);

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct ManagedRouteRef {
    pub name: String,
}
