//! Runs and answers in, statuses and Jobs out, on a virtual clock.

mod bench;
mod jobs;
mod limits;
mod restarts;
mod secrets;
