//! Black-box tests: each builds its input from real ELF files and runs the `layoutlint` binary on it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stderr)]

#[macro_use]
mod support;

mod commands;
mod compression;
mod folders;
mod images;
mod layers;
mod options;
mod probe;
mod probe_calls;
mod probe_images;
mod recipes;
mod wheels;
