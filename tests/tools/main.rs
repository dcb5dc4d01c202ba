//! The `cuhip` command, the examples and the packages, used as a person would use them.

mod cache;
mod check;
mod command;
mod doctor;
mod examples;
mod install;
mod libraries;
mod nvcc;
mod run;
mod sanitize;
mod static_runtime;
mod trace;
mod user;
