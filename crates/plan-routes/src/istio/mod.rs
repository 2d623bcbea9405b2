//! The routes of a VirtualService.

mod conditions;
mod inherit;
mod managed;
mod namespaces;
mod split;
mod weights;

pub use managed::{Rivals, has_sources, inexpressible, keep_only, managed_names, set_routes};
pub use namespaces::{routes_to, side_elsewhere};
pub use split::{Sides, Split, Subsets};
pub use weights::{read, set_weights};
