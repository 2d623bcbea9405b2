//! One combination of routing objects that a proxy may hold.

use sluice_resources::{Destination, Object, Route, VirtualServiceRef};

use crate::references::{References, RoutingId, Side, Split};

/// A part of the traffic, in millionths.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share(u64);

impl Share {
    const WHOLE: u64 = 1_000_000;
    /// What a header route, a mirror or a user's own route brings: it needs one pod.
    const TRICKLE: Self = Self(1);

    pub fn percent(weight: u32) -> Self {
        Self(u64::from(weight) * Self::WHOLE / 100)
    }

    /// The fewest pods that may serve it.
    pub fn least_pods(self, replicas: u32) -> u32 {
        let pods = (u64::from(replicas) * self.0 / Self::WHOLE) as u32;
        pods.max(self.fair_pods(replicas).min(1))
    }

    /// Its part of `replicas`, rounded up.
    pub fn fair_pods(self, replicas: u32) -> u32 {
        (u64::from(replicas) * self.0).div_ceil(Self::WHOLE) as u32
    }
}

#[derive(Clone, Copy)]
pub struct Mix<'a> {
    references: &'a References,
    /// `None` where the active Service is all the routing there is.
    pub named: Option<&'a (RoutingId, VirtualServiceRef)>,
    service: Option<&'a Object>,
    rule_host: Option<&'a str>,
    /// Where each of `references.pointers` points.
    hashes: [Option<&'a str>; 4],
}

impl<'a> Mix<'a> {
    /// A mix that holds no object yet.
    pub fn new(references: &'a References, named: Option<&'a (RoutingId, VirtualServiceRef)>) -> Self {
        Self { references, named, service: None, rule_host: None, hashes: [None; 4] }
    }

    /// The same mix with another version of one object.
    pub fn with(mut self, id: RoutingId, version: Option<&'a Object>) -> Self {
        if self.named.is_some_and(|named| named.0 == id) {
            self.service = version;
        } else if let Some(Object::DestinationRule(rule)) = version {
            self.rule_host = Some(&rule.spec.host);
        }
        for (pointer, hash) in self.references.pointers.iter().zip(&mut self.hashes) {
            if pointer.object == id {
                *hash = pointer.hash(version);
            }
        }
        self
    }

    pub fn hashes(&self) -> impl Iterator<Item = &'a str> {
        let first_mentions =
            (0..self.hashes.len()).filter(|&at| !self.hashes[..at].contains(&self.hashes[at]));
        first_mentions.filter_map(|at| self.hashes[at])
    }

    fn routes(&self) -> impl Iterator<Item = (&'a Route, bool)> {
        let service = self.named.zip(self.service).into_iter();
        service.flat_map(|((_, named), service)| self.references.routes(named, service, self.rule_host))
    }

    /// The weights of each route that the Rollout sets.
    pub fn splits(&self) -> impl Iterator<Item = Split> {
        let selected = self.routes().filter(|(_, selected)| *selected);
        selected.map(|(route, _)| self.references.split(route, self.rule_host))
    }

    /// The most that any one route sends to a ReplicaSet.
    pub fn share(&self, hash: &str) -> Share {
        let pointed = self.hashes.map(|target| target == Some(hash));
        if !pointed.contains(&true) {
            return Share::default();
        }
        if self
            .references
            .pointers
            .iter()
            .zip(pointed)
            .any(|(it, pointed)| pointed && it.side == Side::Active)
        {
            return Share(Share::WHOLE);
        }
        let reaches =
            |to: &Destination| self.references.pointer_of(to, self.rule_host).is_some_and(|at| pointed[at]);
        let shares = self.routes().map(|(route, selected)| {
            let (mut part, mut total) = (0, 0);
            for to in route.destinations() {
                // A lone destination gets everything, whatever its weight.
                let weight = if route.destinations().len() == 1 { 1 } else { to.weight.unwrap_or(0) };
                let weight = u64::try_from(weight).unwrap_or(0);
                total += weight;
                part += if weight > 0 && reaches(&to.destination) { weight } else { 0 };
            }
            match part {
                0 if !route.mirror.as_ref().is_some_and(reaches) => Share::default(),
                1.. if selected => Share(Share::WHOLE * part / total).max(Share::TRICKLE),
                _ => Share::TRICKLE,
            }
        });
        shares.max().unwrap_or_default()
    }
}
