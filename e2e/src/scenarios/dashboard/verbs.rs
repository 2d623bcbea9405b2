//! The RBAC verbs of the dashboard's users.

pub const READ: &[&str] = &["get", "list", "watch"];

pub const STEER: &[&str] = &["get", "list", "watch", "patch"];
