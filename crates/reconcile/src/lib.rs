//! Lease, caches, queue, timers and the writer.
