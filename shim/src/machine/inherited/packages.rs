//! The settings of the user's package managers that decide what those write into a project.

use std::collections::BTreeMap;

use sandbridge_protocol::Notice;
use sandbridge_protocol::guest::{GivenFile, Setup};
use serde_json::json;
use toml::Table;

use super::network::Address;
use super::{Machine, passed};
use crate::machine::registries::{Reader, built_in_npm_registry};
use crate::settings::{base_directory, variable};

#[rustfmt::skip]
const NPM: &[&str] = &[
    "save-exact", "save-prefix", "package-lock", "lockfile-version", "omit-lockfile-registry-resolved",
    "legacy-peer-deps", "install-strategy", "install-links", "engine-strict", "ignore-scripts",
    "before", "min-release-age",
    "init-author-name", "init-author-email", "init-license", "init-version",
];
#[rustfmt::skip]
const UV: &[&str] = &[
    "index-strategy", "resolution", "prerelease", "exclude-newer", "add-bounds", "compile-bytecode", "native-tls",
];
const UV_VARIABLES: &[&str] = &["UV_INDEX_STRATEGY", "UV_EXCLUDE_NEWER", "UV_NATIVE_TLS"];
const POETRY_IN_PROJECT: &str = "POETRY_VIRTUALENVS_IN_PROJECT";

#[derive(Default)]
pub struct Packages {
    env: BTreeMap<String, String>,
    files: Vec<GivenFile>,
    npm_registry: Option<Address>,
    pub notices: Vec<Notice>,
}

impl Packages {
    pub async fn read(machine: &Machine) -> Self {
        let mut packages = Self::default();
        if machine.grants.workspace.is_some() {
            let mut reader = Reader::new(machine);
            reader.faults.clone_from(&machine.package_settings().uv_faults);
            packages.add_uv(machine);
            packages.add_poetry(&mut reader);
            packages.notices = reader.finish().remarks;
            packages.add_npm(machine).await;
        }
        packages
    }

    /// Adds these settings to `setup`.
    /// pnpm and Yarn record their registry's address, so they bypass the mirror where they can.
    pub fn apply_to(&self, setup: &mut Setup, has_network: bool, is_native: bool) {
        setup.env.extend(self.env.clone());
        setup.files.extend(self.files.iter().cloned());
        let is_in_reach =
            |registry: &Address| !registry.has_secret && (is_native || !registry.is_loopback);
        setup.npm_is_direct = has_network && self.npm_registry.as_ref().is_some_and(is_in_reach);
    }

    async fn add_npm(&mut self, machine: &Machine) {
        let settings = &machine.package_settings().npm;
        let line = |key: &&str| Some(format!("{key}={}\n", json!(settings.get(*key)?)));
        let mut lines: Vec<_> = NPM.iter().filter_map(line).collect();
        let registry =
            match machine.config.shared.npm_registry.as_ref().or(settings.get("registry")) {
                Some(named) => Some(named.clone()),
                None => built_in_npm_registry(machine).await,
            };
        self.npm_registry = registry.as_deref().and_then(Address::parse);
        if let Some(Address { public, .. }) = &self.npm_registry {
            let root = format!("{}/", public.trim_end_matches('/'));
            lines.push(format!("registry={root}\n"));
            self.env.insert("SANDBRIDGE_LOCKFILE_REGISTRY".to_owned(), root);
        }
        self.files.push(GivenFile::new("home/.npmrc", lines.concat()));
    }

    /// Gives the sandbox the user's uv settings and indexes.
    /// A lockfile names its index, so with another index uv would rewrite all of it.
    fn add_uv(&mut self, machine: &Machine) {
        let settings = &machine.package_settings().uv;
        let (others, default) = settings.indexes();
        let mut chosen: Table = settings
            .all
            .clone()
            .into_iter()
            .filter(|(key, _)| UV.contains(&key.as_str()))
            .collect();
        let default = default.and_then(|index| Some(index.get("url")?.as_str()?.to_owned()));
        let default =
            default.or(machine.config.shared.pip_index.clone()).as_deref().and_then(Address::parse);
        // Written as `index-url`, the default index gives way to the mirror for `uv pip`, which records no address.
        chosen.extend(default.map(|address| ("index-url".to_owned(), address.public.into())));
        chosen.insert(
            "index".to_owned(),
            others.into_iter().filter_map(public_index).collect::<Vec<_>>().into(),
        );
        self.files.push(GivenFile::new("config/uv/uv.toml", chosen.to_string()));
        self.env.extend(passed(UV_VARIABLES));
    }

    fn add_poetry(&mut self, reader: &mut Reader) {
        let directory = base_directory("XDG_CONFIG_HOME", ".config", "Library/Application Support");
        let all = directory
            .map(|directory| reader.toml(&directory.join("pypoetry/config.toml")))
            .unwrap_or_default();
        let configured = || Some(all.get("virtualenvs")?.get("in-project")?.as_bool()?.to_string());
        if let Some(value) = variable(POETRY_IN_PROJECT)
            .or_else(configured)
            .filter(|value| ["true", "false"].contains(&&**value))
        {
            self.files.push(GivenFile::new(
                "config/pypoetry/config.toml",
                format!("[virtualenvs]\nin-project = {value}\n"),
            ));
        }
    }
}

fn public_index(mut index: Table) -> Option<Table> {
    let url = Address::parse(index.get("url")?.as_str()?)?.public;
    index.retain(|key, _| ["name", "default", "explicit", "format"].contains(&key));
    index.insert("url".to_owned(), url.into());
    Some(index)
}
