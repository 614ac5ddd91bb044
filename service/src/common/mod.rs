//! What all the other layers use.

pub mod addresses;
pub mod body;
pub mod caller;
pub mod calls;
pub mod check;
pub mod kept;
pub mod notices;
pub mod platform;
pub mod reply;
pub mod settings;
pub mod text;
