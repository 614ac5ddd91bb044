//! The registries that packages come from, and what a sandbox may ask them for.

mod addresses;
mod names;
mod sources;

pub use addresses::{cargo_replacement, host_of, public_address};
pub use names::NameBudget;
pub(crate) use names::is_well_known_module_host;
pub use sources::{Credential, FOLDER, RegistryAccess, RegistryClient, Source, Sources};
pub(crate) use sources::{is_web, strip_credentials};
