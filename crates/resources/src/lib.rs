//! The custom resources, their validation and their hashes.
