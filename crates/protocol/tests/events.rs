//! The public events as subscribers see them. `SLUICE_UPDATE=1` rewrites the published schemas.

use std::{env, fs, path::Path};

use jiff::Timestamp;
use schemars::schema_for;
use serde_json::json;
use sluice_protocol::events::{Event, EventData, EventKind, RolloutRef};

#[test]
fn the_published_schemas_are_those_of_the_types() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/schemas");
    for (file, schema) in
        [("event.v1.json", schema_for!(Event)), ("event-data.v1.json", schema_for!(EventData))]
    {
        let text = format!("{:#}\n", json!(schema));
        if env::var_os("SLUICE_UPDATE").is_some() {
            fs::write(folder.join(file), &text).unwrap();
        }
        let is_current = fs::read_to_string(folder.join(file)).is_ok_and(|published| published == text);
        assert!(
            is_current,
            "{file} is stale; run `SLUICE_UPDATE=1 cargo test -p sluice-protocol --test events`"
        );
    }
}

#[test]
fn the_guide_lists_every_type_with_its_trigger() {
    let guide = include_str!("../../../docs/events.md");
    for kind in EventKind::ALL {
        let row = guide.lines().find(|line| line.starts_with(&format!("| `{kind}` |")));
        assert!(row.is_some_and(|row| row.contains(kind.trigger())), "{kind}");
    }
}

#[test]
fn a_dotted_name_stays_one_token_and_later_additions_are_tolerated() {
    let rollout = RolloutRef { namespace: "shop".into(), name: "web.v2".into(), ..RolloutRef::default() };
    let event = Event::new(
        EventKind::RolledBack,
        Timestamp::UNIX_EPOCH,
        None,
        EventData { rollout, ..EventData::default() },
    );
    assert_eq!(event.subject(), "sluice.events.v1.shop.web_v2.rolled-back");

    let mut later = json!(event);
    later["type"] = "dev.sluice.rollout.experiment-failed".into();
    (later["extension"], later["data"]["metric"]) = (1.into(), "errors".into());
    let read: Event = serde_json::from_value(later).unwrap();
    assert_eq!((event.kind(), read.kind(), read.data), (Some(EventKind::RolledBack), None, event.data));
}
