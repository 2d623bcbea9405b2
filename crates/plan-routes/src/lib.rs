//! Plans routing objects from an intent.
