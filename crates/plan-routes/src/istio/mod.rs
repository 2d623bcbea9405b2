//! The routes of a VirtualService.

mod inherit;
mod managed;
mod split;
mod weights;

pub use managed::{keep_only, managed_names, render, replace};
pub use split::{Sides, Split, Subsets};
pub use weights::{read, set_weights};
