//! The list of routers.

mod istio;
mod services;

use crate::managed_object::AnyRouter;

/// A topology's problems are looked for in this order. Services come first, since every strategy may name them.
pub const ALL: &[&dyn AnyRouter] = &[&services::Services, &istio::Istio];
