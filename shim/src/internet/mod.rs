//! A sandbox's two ways out. Each has a client of its own, since only one of them may reach private addresses unasked.

mod folder;
mod registries;
mod web;

pub use folder::address_of;
pub use registries::Registries;
pub use web::Web;
