//! End-to-end tests: the real binary and real compilers, in a temporary folder. One file for each topic.

#[macro_use]
mod support;

mod amending;
mod background;
mod browser;
mod builds;
mod bundles;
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
mod misbehaving;
mod nightly;
mod nvhpc;
mod offload;
mod properties;
mod reports;
mod repro;
mod resuming;
mod selecting;
mod shards;
mod sites;
mod slurm;
mod stored;
mod surroundings;
mod together;
mod trying;
mod verdicts;
