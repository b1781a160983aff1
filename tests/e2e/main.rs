//! End-to-end tests: the real binary and real compilers, in a temporary folder. One file for each topic.

#[macro_use]
mod support;

mod amending;
mod browser;
mod builds;
mod cache;
mod config;
mod cupti;
mod docs;
mod expectations;
mod first_steps;
mod gpus;
mod images;
mod library;
mod linking;
mod logs;
mod nightly;
mod nvhpc;
mod offload;
mod reports;
mod repro;
mod selecting;
mod sites;
mod trying;
mod verdicts;
