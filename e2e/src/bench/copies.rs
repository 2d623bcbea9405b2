//! Makes a fleet from a few settled apps, by copying what etcd and the event stream hold of them.
//!
//! Through the API server, each thousand Rollouts would take minutes to create and to bring up. A copy
//! differs from its original in its namespace and its UIDs.

use std::{net::SocketAddr, sync::LazyLock};

use anyhow::{Context, Result};
use async_nats::jetstream::{self, message::PublishMessage};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use sluice_protocol::events::{Event, STREAM};
use sluice_resources::Key;

use crate::background::block_on;

/// How many apps the contender brings up itself. There is room for 99 copies of them.
pub const ORIGINALS: usize = 100;

/// The start of their namespaces. A copy has its number in place of the two zeros.
const NAMESPACES: &str = "team-00";

/// That many objects stay within etcd's limits for one transaction.
const PAGE: usize = 64;

/// JSON or protobuf: a copy has the same length, so the format does not matter.
struct Original<'a> {
    bytes: &'a [u8],
    /// Of the three bytes that tell a copy from it.
    places: Vec<usize>,
}

impl<'a> Original<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        static ENDS_IN_A_PLACE: LazyLock<Regex> = LazyLock::new(|| {
            let uid = "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{2}";
            Regex::new(&format!("{NAMESPACES}|{uid}")).expect("it should be a pattern")
        });
        Self { bytes, places: ENDS_IN_A_PLACE.find_iter(bytes).map(|found| found.end() - 3).collect() }
    }

    fn copy(&self, number: usize) -> Vec<u8> {
        let (mut bytes, digits) = (self.bytes.to_vec(), format!("{number:02}"));
        for &place in &self.places {
            // The API server makes only UUIDs of version 4.
            if bytes[place] == b'4' {
                bytes[place] = b'8';
            }
            bytes[place + 1..place + 3].copy_from_slice(digits.as_bytes());
        }
        bytes
    }
}

/// The copies that make a fleet of `size`.
pub fn numbers(size: usize) -> std::ops::Range<usize> {
    1..size / ORIGINALS
}

pub fn key_of_copy(original: &Key, number: usize) -> Key {
    let namespace = Original::new(original.namespace.as_bytes()).copy(number);
    Key::new(&String::from_utf8_lossy(&namespace), &original.name)
}

#[derive(Deserialize)]
struct Range {
    header: Value,
    #[serde(default)]
    kvs: Vec<Stored>,
}

/// In base64.
#[derive(Deserialize)]
struct Stored {
    key: String,
    #[serde(default)]
    value: String,
}

/// The API server must be down. Kubernetes Events are left out, as no controller reads them.
pub fn copy_objects(etcd: SocketAddr, size: usize) -> Result<()> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    let post = async |verb: &str, body: Value| {
        client.post(format!("http://{etcd}/v3/kv/{verb}")).json(&body).send().await?.error_for_status()
    };
    let mut next =
        json!({"key": BASE64.encode("/registry/"), "range_end": BASE64.encode("/registry0"), "limit": PAGE});
    block_on(async {
        loop {
            let Range { header, kvs } = post("range", next.clone()).await?.json().await?;
            let Some(last) = kvs.last() else { return Ok(()) };
            next["key"] = BASE64.encode([BASE64.decode(&last.key)?, vec![0]].concat()).into();
            if next["revision"].is_null() {
                next["revision"] = header["revision"].clone();
            }
            let mut objects = Vec::new();
            for Stored { key, value } in kvs {
                objects.push((String::from_utf8(BASE64.decode(key)?)?, BASE64.decode(value)?));
            }
            objects.retain(|(key, _)| key.contains(NAMESPACES) && !key.starts_with("/registry/events/"));
            let originals: Vec<_> =
                objects.iter().map(|(key, value)| [key.as_bytes(), value].map(Original::new)).collect();
            for number in numbers(size).filter(|_| !originals.is_empty()) {
                let puts = originals.iter().map(|original| {
                    let [key, value] = original.each_ref().map(|part| BASE64.encode(part.copy(number)));
                    json!({"request_put": {"key": key, "value": value}})
                });
                post("txn", json!({"success": puts.collect::<Vec<_>>()})).await.context("copying objects")?;
            }
        }
    })
}

pub fn copy_events(nats_url: &str, size: usize) -> Result<()> {
    block_on(async {
        let jetstream = jetstream::new(async_nats::connect(nats_url).await?);
        let stream = jetstream.get_stream(STREAM).await?;
        for sequence in 1..=stream.cached_info().state.last_sequence {
            let message = stream.get_raw_message(sequence).await?;
            let original = Original::new(&message.payload);
            for number in numbers(size).filter(|_| message.subject.contains(NAMESPACES)) {
                let payload = original.copy(number);
                let event: Event = serde_json::from_slice(&payload)?;
                let copy = PublishMessage::build().message_id(&event.id).payload(payload.into());
                jetstream.send_publish(event.subject(), copy).await?.await.context("copying an event")?;
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_copy_has_a_namespace_and_uids_of_its_own_and_all_else_in_common() {
        let text = "team-001/app-00060 sluice.dev/fence-0b5e2c1a-77d0-4f04-9c4e-44a0c3d1e7aa team-1";
        let copy = String::from_utf8(Original::new(text.as_bytes()).copy(7)).unwrap();
        assert_eq!(copy, "team-071/app-00060 sluice.dev/fence-0b5e2c1a-77d0-8074-9c4e-44a0c3d1e7aa team-1");
        let original = Key::new("team-001", "app-00060");
        let copies: BTreeSet<_> = numbers(10_000).map(|number| key_of_copy(&original, number)).collect();
        assert!(copies.len() == 99 && !copies.contains(&original));
    }
}
