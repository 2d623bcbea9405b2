//! Flags, telemetry, health and shutdown.
