//! Times and durations, with the commonest of Go's methods on them.

use jiff::{
    SignedDuration, Timestamp, Zoned,
    civil::DateTime,
    fmt::{rfc2822, strtime},
    tz::TimeZone,
};

use super::{Body, Function, define};
use crate::{
    error::{Error, Result},
    operators::{self, in_range},
    value::Value,
};

pub const FUNCTIONS: &[Function] = &[
    define("now", 0..=0, Body::Now),
    define("duration", 1..=1, Body::Computes(duration)),
    define("date", 1..=3, Body::Computes(date)),
    define("timezone", 1..=1, Body::Computes(|a| zone(&a[0]).map(Value::Zone))),
];

pub const METHODS: &[Function] = &[
    define("Add", 2..=2, Body::Computes(|a| in_range(a[0].time()?.checked_add(a[1].duration()?).ok()))),
    define("Sub", 2..=2, Body::Computes(|a| Ok(a[0].time()?.duration_since(a[1].time()?).into()))),
    define("Before", 2..=2, Body::Computes(|a| Ok((a[0].time()? < a[1].time()?).into()))),
    define("After", 2..=2, Body::Computes(|a| Ok((a[0].time()? > a[1].time()?).into()))),
    define("Truncate", 2..=2, Body::Computes(truncate)),
    define("In", 2..=2, Body::Computes(|a| Ok(a[0].time()?.with_time_zone(zone(&a[1])?).into()))),
    define("UTC", 1..=1, Body::Computes(|a| Ok(a[0].time()?.with_time_zone(TimeZone::UTC).into()))),
    define("Unix", 1..=1, Body::Computes(|a| Ok(a[0].time()?.timestamp().as_second().into()))),
    define("UnixMilli", 1..=1, Body::Computes(|a| Ok(a[0].time()?.timestamp().as_millisecond().into()))),
    define("Year", 1..=1, Body::Computes(|a| Ok(Value::Int(a[0].time()?.year().into())))),
    define("Day", 1..=1, Body::Computes(|a| Ok(Value::Int(a[0].time()?.day().into())))),
    define("Hour", 1..=1, Body::Computes(|a| Ok(Value::Int(a[0].time()?.hour().into())))),
    define("Minute", 1..=1, Body::Computes(|a| Ok(Value::Int(a[0].time()?.minute().into())))),
    define("Second", 1..=1, Body::Computes(|a| Ok(Value::Int(a[0].time()?.second().into())))),
    define("Hours", 1..=1, Body::Computes(|a| Ok((a[0].duration()?.as_secs_f64() / 3600.0).into()))),
    define("Minutes", 1..=1, Body::Computes(|a| Ok((a[0].duration()?.as_secs_f64() / 60.0).into()))),
    define("Seconds", 1..=1, Body::Computes(|a| Ok(a[0].duration()?.as_secs_f64().into()))),
];

/// The parts of a Go layout, with their `strptime` equivalents. Longer parts come before their prefixes, because the
/// first match wins.
const LAYOUT: [(&str, &str); 19] = [
    ("2006", "%Y"),
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("Z07:00", "%:z"),
    ("-07:00", "%:z"),
    ("-0700", "%z"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05.000", "%S%.f"),
    ("05", "%S%.f"),
    ("06", "%y"),
    ("15", "%H"),
    ("2", "%d"),
    ("PM", "%p"),
    ("%", "%%"),
];

fn duration(arguments: &[Value]) -> Result<Value> {
    let parsed = match arguments[0].text()? {
        "0" => Ok(SignedDuration::ZERO),
        text => text.parse(),
    };
    parsed
        .map(Value::from)
        .map_err(|_| Error::invalid(r#"expected one like "90s" or "1h30m"; a day is "24h""#))
}

fn zone(name: &Value) -> Result<TimeZone> {
    match name {
        Value::Zone(zone) => Ok(zone.clone()),
        _ if name.text()? == "UTC" => Ok(TimeZone::UTC),
        _ => TimeZone::get(name.text()?).map_err(|_| Error::invalid("unknown time zone")),
    }
}

fn date(arguments: &[Value]) -> Result<Value> {
    let text = arguments[0].text()?;
    let zone = arguments.get(2).map_or(Ok(TimeZone::UTC), zone)?;
    let time = match arguments.get(1) {
        Some(layout) => in_layout(text, layout.text()?, zone),
        None => (text.parse::<Timestamp>().map(|time| time.to_zoned(TimeZone::UTC)))
            .or_else(|_| text.parse::<DateTime>()?.to_zoned(zone))
            .or_else(|_| rfc2822::parse(text)),
    };
    time.map(Value::from).map_err(|_| Error::invalid("the string is no date, or not in that layout"))
}

fn in_layout(text: &str, mut layout: &str, zone: TimeZone) -> std::result::Result<Zoned, jiff::Error> {
    let mut format = String::new();
    while let Some(c) = layout.chars().next() {
        let itself = &layout[..c.len_utf8()];
        let (part, meaning) =
            LAYOUT.into_iter().find(|(part, _)| layout.starts_with(part)).unwrap_or((itself, itself));
        format.push_str(meaning);
        layout = &layout[part.len()..];
    }
    let text = match text.strip_suffix('Z') {
        Some(local) if format.ends_with("%:z") => format!("{local}+00:00"),
        _ => text.to_owned(),
    };
    let parsed = strtime::parse(format, text)?;
    parsed.to_datetime()?.to_zoned(parsed.offset().map_or(zone, TimeZone::fixed))
}

fn truncate(arguments: &[Value]) -> Result<Value> {
    // Go counts from the year 1.
    const UNIX_EPOCH: i128 = 62_135_596_800 * 1_000_000_000;
    let since_start = arguments[0].time()?.timestamp().as_nanosecond() + UNIX_EPOCH;
    let excess = since_start.rem_euclid(arguments[1].duration()?.as_nanos().max(1));
    operators::subtract(&arguments[0], &in_range(excess.try_into().ok().map(SignedDuration::from_nanos))?)
}
