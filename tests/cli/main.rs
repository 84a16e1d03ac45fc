//! Black-box tests: each builds its input from real ELF files and runs the `layoutlint` binary on it.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stderr
)]

#[macro_use]
mod support;

mod action;
mod addons;
mod bad_input;
mod baseline;
mod cache;
mod clashes;
mod commands;
mod compression;
mod config;
mod cpu_options;
mod cpus;
mod deployment;
mod diff;
mod discovery;
mod dist;
mod extensions;
mod files;
mod fix;
mod folders;
mod formats;
mod gaps;
mod gpu_hosts;
mod gpus;
mod graphics;
mod grown;
mod hosts;
mod html;
mod images;
mod imports;
mod indexes;
mod languages;
mod layers;
mod limits;
mod listings;
mod literal_names;
mod logins;
mod managed;
mod mkl_and_ucx;
mod modules;
mod names;
mod nvidia;
mod one_cause;
mod options;
mod other_pythons;
mod packages;
mod packaging;
mod platforms;
mod probe;
mod probe_calls;
mod probe_images;
mod probe_imports;
mod pulls;
mod recipes;
mod repair;
mod repair_harm;
mod repair_places;
mod resolve;
mod secrets;
mod services;
mod size;
mod snapshots;
mod spares;
mod startup;
mod sys_path;
mod variety;
mod verbose;
mod verdicts;
mod wheels;
