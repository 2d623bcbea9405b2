//! The services' connection to NATS.
//!
//! - [`Connection`] starts with NATS down, reconnects for ever, and says whether it is up. It reads
//!   its [`LoginFile`] anew each time.
//! - [`Handoffs`] sends and receives the protocol's messages over core NATS. It may drop any of them, as
//!   their senders repeat them.
//! - [`EventStream`] publishes the public events to JetStream.
//! - [`retry_delay`] and [`Throttle`] pace retries and log lines, here and in the crates above.

mod connection;
mod events;
mod flags;
mod handoffs;
mod login;
mod pace;
mod servers;

pub use connection::{ConnectError, Connection, Security};
pub use events::EventStream;
pub use flags::NatsFlags;
pub use handoffs::Handoffs;
pub use login::LoginFile;
pub use pace::{Throttle, retry_delay};
pub use servers::{Servers, UrlError};
