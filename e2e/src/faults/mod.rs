//! Faults on real processes: two replicas of each service, three NATS nodes, and 20 Rollouts in mid-update.
//!
//! | Module | Job |
//! |---|---|
//! | `user`, `fleet` | One user who keeps a Rollout moving, and all of them together. |
//! | `wave` | The kinds of fault, and which may overlap. |
//! | `services`, `outages` | Deal each fault, show that it hit, and assert what is promised meanwhile. |
//! | `probes` | Who leads, and what the services and NATS say about themselves. |
//! | `storm` | One cluster: waves with a calm after each, and then the verdict. |
//! | `soak`, `tally` | `make soak`, and its counts. |

mod fleet;
mod outages;
mod probes;
mod services;
mod soak;
mod storm;
mod tally;
mod user;
mod wave;

pub(crate) use self::probes::fetch;
pub use self::{
    soak::{Soak, soak},
    storm::{LAG, Programs, Storm},
    tally::Tally,
    wave::{Fault, Wave},
};
