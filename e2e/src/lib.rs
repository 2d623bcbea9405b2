//! The test cluster, its scenarios and the demo.
