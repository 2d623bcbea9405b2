//! The checker of the safety rules.
