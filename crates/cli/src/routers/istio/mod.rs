//! What the commands know of Istio.

pub mod lint;
pub mod migrate;
pub mod stand_ins;
