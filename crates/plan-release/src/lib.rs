//! Walks the steps of a release in safe increments.
