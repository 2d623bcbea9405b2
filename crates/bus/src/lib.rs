//! Handoffs and public events over NATS.
