//! The checker of the safety rules.

pub mod admission;
mod breach;
mod change;
mod checker;
mod clock;

pub use breach::{Breach, Rule};
pub use change::{Change, Writer};
pub use checker::Checker;
pub use clock::Limits;
