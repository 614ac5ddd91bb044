//! Packages: where they come from, and how a sandbox asks for them.

use serde::{Deserialize, Serialize};

use crate::Language;

/// Where packages come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Registries {
    pub pip: Option<String>,
    pub npm: Option<String>,
    pub go: Option<String>,
    pub sumdb: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Registry {
    Pip,
    /// The same packages as pip's, from the indexes that uv is set to.
    Uv,
    Npm,
    Go,
    /// Go's checksum database.
    Sumdb,
}

impl Registries {
    pub fn get(&self, registry: Registry) -> Option<String> {
        match registry {
            Registry::Pip | Registry::Uv => self.pip.clone(),
            Registry::Npm => self.npm.clone(),
            Registry::Go => self.go.clone(),
            Registry::Sumdb => self.sumdb.clone(),
        }
    }
}

/// A package manager's HTTP request to the mirror, as the guest passes it to the host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackageRequest {
    pub method: String,
    /// The mirror's address in the sandbox, for the links in index pages.
    pub base: String,
    /// The rest of the URL after `base`, starting with a slash.
    pub path: String,
    pub accept: Option<String>,
    pub range: Option<String>,
}

/// Asks for a layer: the unpacked packages that some libraries would add to those already there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayerSpec {
    pub language: Language,
    /// Everything that determines the layer's contents, apart from the registries.
    /// Only the language's installer parses it.
    pub terms: String,
}
