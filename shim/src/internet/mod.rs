//! A sandbox's two ways to the network: package registries and allowed hosts. Each has its own HTTP
//! client, since only registries may be at private addresses without the user's explicit permission.

mod folder;
mod registries;
mod web;

pub use folder::address_of;
pub use registries::Registries;
pub use web::Web;
