use crate::*;
use jiff::Timestamp;
pub struct Checker;
impl Checker {
    pub fn new(_: Limits) -> Self {
        Self
    }
    pub fn observe(&mut self, _: Change) -> Result<(), Breach> {
        unimplemented!("the rules follow")
    }
    pub fn disturbed(&mut self, _: Timestamp, _: Timestamp) {}
    pub fn tick(&mut self, _: Timestamp) -> Result<(), Breach> {
        unimplemented!("the rules follow")
    }
    pub fn at_rest(&mut self, _: Timestamp) -> Result<(), Breach> {
        unimplemented!("the rules follow")
    }
}
