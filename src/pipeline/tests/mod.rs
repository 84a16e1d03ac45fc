//! Every entry of the built-in catalog fires: each test makes a broken and a healthy layout from the entries' own data.
//!
//! `tables.rs` says which test serves which table, and fails for a table that has none.

mod binary;
mod callers;
mod cpus;
mod device_code;
mod examples;
mod hosts;
mod languages;
mod libraries;
mod programs;
mod python;
mod scene;
mod stacks;
mod tables;
mod wheels;
