//! The checker of the safety rules.
//!
//! It reads a history of Kubernetes objects and judges our writes in it: they may not create or worsen a
//! breach. It shares no code with the planners, sees no message, and trusts none of our ownership marks.
//!
//! A write may rest on facts that have just changed. The *horizon* is the start of the latest undisturbed
//! stretch of one lag: we may have acted on any fact that held since then, and must have acted on all older
//! ones. Our own sizes and routing get no such lenience.
//!
//! - `checker` takes each `change` and answers with a `breach`; `clock` finds the horizon.
//! - `world` remembers every `release`, `run` and routing object, each as a `timeline`.
//! - `references` and `mix` work out where traffic goes, and `counts` where pods stand in for it.
//! - `case` is one Rollout at one moment, and `selection` counts the pods that each of its sides reaches.
//! - `rules` has a file for each rule, and `admission` is Istio's webhook.

pub mod admission;
mod breach;
mod case;
mod change;
mod checker;
mod clock;
mod counts;
mod mix;
mod references;
mod release;
mod rules;
mod run;
mod selection;
mod timeline;
mod world;

pub use breach::{Breach, Rule};
pub use change::{Change, Writer, edits};
pub use checker::Checker;
pub use clock::{Limits, Part};
