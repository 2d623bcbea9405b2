//! Intents, reports, fences and resends.
