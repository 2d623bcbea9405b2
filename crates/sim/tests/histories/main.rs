//! Simulated histories: drawn ones on fixed seeds, scripted ones with exact expectations, and runs with a
//! safeguard switched off.

mod background;
mod behaviour;
mod blue_green;
mod changes_of_strategy;
mod drawn;
mod duration;
mod gates;
mod outages;
mod ping_pong;
mod plain_canary;
mod restarts;
mod rollbacks;
mod scaling;
mod script;
mod teeth;
mod workloads;
