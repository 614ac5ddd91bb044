//! What performs a call: a sandbox's lifecycle, and its session.

pub mod callers;
pub mod lifecycle;
pub mod session;
