//! Simulated histories: drawn ones on fixed seeds, scripted ones with exact expectations, and runs with a
//! safeguard switched off.

mod behaviour;
mod drawn;
mod duration;
mod outages;
mod script;
mod teeth;
