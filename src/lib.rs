//! Builds GPU offload programs every way, runs them, and proves where they ran.
//!
//! The product is the `offmatrix` command; this library only exposes its entry point.

// Each module imports only from those above it.
mod model;

mod process;

mod cache;
mod config;

mod toolchain;

mod diagnose;
mod inspect;
mod trace;

mod draft;
mod plan;

mod judge;

mod store;

mod execute;

mod cluster;
mod report;

mod amend;
mod repro;

mod cli;

pub use cli::main;
