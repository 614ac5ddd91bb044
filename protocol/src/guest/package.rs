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
    pub cargo: Option<String>,
    /// For an image, the tools that it has set to another registry than their built-in one.
    pub changed: Vec<Registry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Registry {
    Pip,
    /// The same packages as pip's, from the indexes that uv is set to.
    Uv,
    /// Python's public index, which Poetry and uv use for a project whatever pip is set to.
    Poetry,
    Npm,
    /// The same packages as npm's, from the registry that Yarn is set to.
    Yarn,
    Cargo,
    Go,
    /// Go's checksum database.
    Sumdb,
}

impl Registry {
    pub const ALL: [Self; 8] = [
        Self::Pip,
        Self::Uv,
        Self::Poetry,
        Self::Npm,
        Self::Yarn,
        Self::Cargo,
        Self::Go,
        Self::Sumdb,
    ];
}

impl Registries {
    pub fn get(&self, registry: Registry) -> Option<String> {
        match registry {
            Registry::Pip | Registry::Uv | Registry::Poetry => self.pip.clone(),
            Registry::Npm | Registry::Yarn => self.npm.clone(),
            Registry::Cargo => self.cargo.clone(),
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
