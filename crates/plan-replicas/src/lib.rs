//! Plans ReplicaSets from an intent.
