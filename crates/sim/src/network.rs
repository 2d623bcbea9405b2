//! Delivers messages, events and requests, with delays and faults.

use std::sync::Arc;

use sluice_controller::{Outcome, Request};
use sluice_protocol::{Message, Role, events};
use sluice_rules::Writer;

use crate::{
    Failure,
    active_faults::Faults,
    process::Response,
    world::{Event, Input, ProcessId, World},
};

impl World<'_> {
    pub fn send(&mut self, from: Role, message: Message) -> Result<(), Failure> {
        let to = message.recipient();
        if self.faults.is_cut_off(from, self.now) || self.faults.is_cut_off(to, self.now) {
            return Ok(());
        }
        // The wire format is slow next to the rest, so only a sample goes through it.
        if self.generator().chance(2) {
            let decoded = message.encode().ok().and_then(|bytes| Message::decode(&bytes).ok());
            if decoded.as_ref() != Some(&message) {
                return Err(Failure::Stuck(format!("a message does not survive the wire: {message:?}")));
            }
        }
        let is_bad = self.now < self.faults.bad_bus_until;
        for id in (0..self.processes.len()).rev() {
            if self.processes[id].as_ref().is_some_and(|process| process.role == to) {
                for _ in 0..if is_bad { self.generator().pick(&[0, 0, 1, 1, 1, 2]) } else { 1 } {
                    let longest = if is_bad { self.generator().pick(&[5, 500, Faults::LATEST]) } else { 5 };
                    let at = self.now + self.rng.i64(1..=longest);
                    self.at(at, Event::To(id, Input::Message(message.clone())));
                }
            }
        }
        Ok(())
    }

    /// On a bad bus the stream may take only some of the events, and acknowledge fewer.
    pub fn store_events(&mut self, id: ProcessId, mut events: Vec<events::Event>) {
        let is_bad = self.now < self.faults.bad_bus_until;
        if self.faults.is_cut_off(Role::Orchestrator, self.now) {
            events.clear();
        } else if is_bad {
            events.truncate(self.rng.usize(..=events.len()));
        }
        events.iter().for_each(|event| self.stream.append(event));
        if is_bad {
            events.truncate(self.rng.usize(..=events.len()));
        }
        self.soon(Event::To(id, Input::Published(events)));
    }

    pub fn request(&mut self, id: ProcessId, by: Writer, request: Arc<Request>) {
        let (now, (kind, key)) = (self.now, request.target());
        if let Some(until) =
            self.processes[id].as_ref().map(|it| it.frozen_until).filter(|until| *until > now)
        {
            return self.at(until, Event::Request(id, by, request));
        }
        let trouble = if now < self.faults.bad_api_until { self.rng.u32(..10) } else { u32::MAX };
        if trouble == 0 {
            self.cluster
                .edit(kind, &key, now, |object| object.meta_mut().annotate("touched", Some(now.to_string())));
        }
        let outcome = match trouble {
            _ if now < self.faults.api_down_until => Outcome::Refused("connection refused".to_owned()),
            1..=4 => {
                let delay = self.generator().pick(&[None, Some(0), Some(300), Some(Faults::LATEST)]);
                if let Some(delay) = delay {
                    let at = now + self.rng.i64(0..=delay);
                    self.at(at, Event::LateWrite(by, request.clone()));
                }
                Outcome::Unknown("timed out".to_owned())
            }
            _ => self.cluster.serve(&request.verb, by, now),
        };
        let (object, version) = (self.cluster.get(kind, &key).cloned(), self.cluster.version());
        self.soon(Event::To(id, Input::Response(Response { request, outcome, object, version })));
        self.after_write(id);
    }
}
