//! The units of a route's weights. Istio accepts any total, so one percent may not be a whole number.

use sluice_resources::Route;

use super::sides::Sides;

/// The smallest scaling that makes one percent a whole weight and keeps the shares of the user's destinations exact.
pub struct Scale {
    /// What the foreign weights are multiplied by.
    pub factor: u64,
    /// The weight of one percent.
    pub percent: u64,
}

impl Scale {
    /// `None` if the total would not fit Istio's 32 bits.
    pub fn of(route: &Route, sides: &Sides) -> Option<Self> {
        let total = if sides.foreign_weight(route) == 0 { 100 } else { route.total_weight() };
        let factor = (1..=100).find(|factor| (total * factor).is_multiple_of(100))?;
        i32::try_from(total * factor).is_ok().then_some(Self { factor, percent: total * factor / 100 })
    }
}
