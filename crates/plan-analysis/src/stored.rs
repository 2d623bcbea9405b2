//! Keeps times and texts within what status can store.

use jiff::{SignedDuration, Timestamp};

/// Status holds times to the millisecond.
pub fn stored_form(time: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time)
}

/// Saturates, because anyone who may edit a run can put the largest possible time in its status.
pub fn after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// Shortens a text for status.
pub fn shortened(mut text: String, most_bytes: usize) -> String {
    if text.len() > most_bytes {
        text.truncate(text.floor_char_boundary(most_bytes));
        text.push_str("...");
        // A measurement may wait a long time to be stored, so free the memory of the rest of its reply.
        text.shrink_to_fit();
    }
    text
}
