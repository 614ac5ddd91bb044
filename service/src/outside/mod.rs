//! What a call reaches out to: backends, registries, allowed hosts and storage.

pub mod backend;
pub mod egress;
pub mod mirror;
pub mod registries;
pub mod store;
pub mod team;
