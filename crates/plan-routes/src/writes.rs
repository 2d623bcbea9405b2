//! The writes that make a Rollout's objects carry the intent's traffic, less what an abort takes back.

use std::collections::BTreeSet;

use sluice_controller::Request;
use sluice_protocol::{OnAbort, RouteBounds, Topology, Traffic};
use sluice_resources::Rollout;

use crate::{
    abort::Abort,
    managed_object::{Edit, ManagedObject},
};

pub struct Writer<'a> {
    pub rollout: &'a Rollout,
    pub has_intent: bool,
    /// Absent while it is invalid.
    pub topology: Option<&'a Topology>,
    pub asked: Option<&'a Traffic>,
    pub permission: Option<OnAbort>,
    pub abort: Option<&'a Abort<'a>>,
    /// The abort has made the traffic of some object differ from what was asked for.
    pub overrules: bool,
}

impl Writer<'_> {
    /// `own` and `routes` are where the object sends traffic now.
    pub fn request(
        &mut self,
        object: &dyn ManagedObject,
        own: &RouteBounds,
        routes: &BTreeSet<String>,
    ) -> Option<Request> {
        let moves_traffic = |permission: &OnAbort| match permission.by_selector {
            true => own.stable.unpinned || !own.stable.hashes.is_empty(),
            false => object.current().kind().has_weights(),
        };
        let (uid, on_abort) = (&self.rollout.metadata.uid, self.permission.filter(moves_traffic));
        let edit = Edit { uid, topology: self.topology, traffic: self.asked, on_abort };
        let as_asked = || if self.has_intent { object.request(&edit) } else { None };
        let Some((abort, permission)) = self.abort.zip(on_abort) else { return as_asked() };

        let present = Traffic {
            stable: own.stable.only_hash().cloned(),
            weight: own.asked_weight(),
            ..Traffic::default()
        };
        let asked = self.asked.unwrap_or(&present);
        let traffic = abort.traffic(asked, own);
        let keeps_routes = asked.routes.as_ref().map_or(routes.is_empty(), Vec::is_empty);
        if keeps_routes && (traffic.weight, &traffic.stable) == (asked.weight, &asked.stable) {
            return as_asked();
        }
        self.overrules = true;
        let takes_traffic_back = traffic.weight < present.weight
            || !routes.is_empty()
            || (permission.by_selector && traffic.stable != present.stable);
        let version = if takes_traffic_back { self.rollout.metadata.resource_version } else { 0 };
        let on_abort = Some(OnAbort { served: permission.served.max(version), ..permission });
        object.request(&Edit { traffic: Some(&traffic), on_abort, ..edit })
    }
}
