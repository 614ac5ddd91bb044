//! The settings of the user's package managers that decide what those write into a project.

use std::collections::BTreeMap;

use reqwest::Url;
use sandbridge_protocol::Notice;
use sandbridge_protocol::guest::{GivenFile, HostPattern, Registry, Setup};
use sandbridge_service::registries::{cargo_replacement, host_of, public_address};
use serde_json::json;
use toml::Table;

use super::{Machine, passed};
use crate::machine::registries::{CargoSettings, PackageSettings, PipSettings, Reader, yarn};
use crate::settings::{Audience, base_directory, variable};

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
    /// The registries that the sandbox is told of.
    registries: Vec<HostPattern>,
    at_mirrors_address: Vec<Registry>,
    pub notices: Vec<Notice>,
}

impl Packages {
    /// In a project, the user's registries are named as they are outside, since lockfiles record them.
    /// Any other sandbox reaches them at the mirror's own address, and so learns nothing of them.
    pub fn read(machine: &Machine) -> Self {
        let mut packages = Self::default();
        if machine.config.audience == Audience::Team && machine.grants.workspace.is_none() {
            return packages;
        }
        let mut reader = Reader::new(machine);
        let pip = PipSettings::read_for(&mut reader, None);
        let PackageSettings { npm, uv, uv_faults, .. } = machine.package_settings();
        if machine.grants.workspace.is_none() {
            let has_fault = !reader.faults.remarks.is_empty() || !uv_faults.remarks.is_empty();
            let is_uv_set = pip.names_sources() || uv.names_sources() || has_fault;
            let is_npm_set = npm.keys().any(|key| is_npm_registry(key));
            packages.at_mirrors_address.extend(is_uv_set.then_some(Registry::Uv));
            packages.at_mirrors_address.extend(is_npm_set.then_some(Registry::Npm));
            let cargo = CargoSettings::read(&mut reader);
            // cargo has no other way to a stand-in. One whose address has a path is not named, as that may be a token.
            let is_bare =
                |(_, index): &(_, String)| public_address(index).is_some_and(|it| it.path() == "/");
            packages.add_cargo(machine, cargo.replacement.filter(is_bare), &BTreeMap::new());
            return packages;
        }
        reader.faults.clone_from(uv_faults);
        for index in pip.indexes() {
            packages.name(&index);
        }
        packages.add_uv(machine);
        packages.add_poetry(&mut reader);
        packages.add_npm(machine);
        let cargo = CargoSettings::read(&mut reader);
        packages.add_cargo(machine, cargo.replacement, &cargo.named);
        packages.notices = reader.finish().remarks;
        packages
    }

    pub fn apply_to(&self, setup: &mut Setup) {
        setup.env.extend(self.env.clone());
        setup.files.retain(|given| self.files.iter().all(|ours| ours.path != given.path));
        setup.files.extend(self.files.iter().cloned());
        if setup.workspace_is_users {
            setup.at_mirrors_address.clear();
        }
        setup.at_mirrors_address.extend(&self.at_mirrors_address);
        if let Some(proxy) = &mut setup.proxy {
            proxy.registries.extend(self.registries.iter().cloned());
        }
    }

    /// Notes that the sandbox is told of the registry at `address`, and returns the address to tell it.
    fn name(&mut self, address: &str) -> Option<String> {
        let public = public_address(address)?;
        self.registries.extend(host_of(&public));
        // A tool writes the address into a lockfile as it was spelt, so that is kept where it has no secret.
        let is_same = Url::parse(address).is_ok_and(|whole| whole == public);
        Some(if is_same { address.to_owned() } else { public.into() })
    }

    fn add_npm(&mut self, machine: &Machine) {
        let mut settings = machine.package_settings().npm.clone();
        let chosen = &machine.config.shared.npm_registry;
        settings.extend(chosen.clone().map(|address| ("registry".to_owned(), address)));
        let mut lines = Vec::new();
        for (key, value) in &settings {
            if NPM.contains(&key.as_str()) {
                lines.push(format!("{key}={}\n", json!(value)));
            } else if is_npm_registry(key) {
                // The guest's installer knows such a line by the comment above it.
                lines.extend(
                    self.name(value).map(|address| format!("; the user's own\n{key}={address}\n")),
                );
            }
        }
        self.files.push(GivenFile::new("home/.npmrc", lines.concat()));
        for (file, key) in yarn::FILES {
            let address = chosen.clone().or_else(|| yarn::registry_in(machine, (file, key)));
            if let Some(address) = address.and_then(|address| self.name(&address)) {
                self.files.push(GivenFile::new(
                    format!("home/{file}"),
                    format!("{key} {}\n", json!(address)),
                ));
            }
        }
    }

    fn add_cargo(
        &mut self,
        machine: &Machine,
        replacement: Option<(String, String)>,
        named: &BTreeMap<String, String>,
    ) {
        let index =
            machine.config.shared.registries().cargo.or(replacement.map(|(_, index)| index));
        let index = index.and_then(|index| self.name(&index)?.parse().ok());
        let mut text = index.as_ref().map(cargo_replacement).unwrap_or_default();
        for (name, index) in named {
            let index = self.name(index).map(|index| json!(format!("sparse+{index}")));
            text.extend(
                index.map(|index| format!("[registries.{}]\nindex = {index}\n", json!(name))),
            );
        }
        self.files
            .extend((!text.is_empty()).then(|| GivenFile::new(GivenFile::CARGO_CONFIG, text)));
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
        let default = machine
            .config
            .shared
            .pip_index
            .clone()
            .or(default)
            .and_then(|address| self.name(&address));
        // Written as `index-url`, the default index gives way to the mirror for `uv pip`, which records no address.
        chosen.extend(default.map(|address| ("index-url".to_owned(), address.into())));
        let others: Vec<_> =
            others.into_iter().filter_map(|index| self.public_index(index)).collect();
        chosen.insert("index".to_owned(), others.into());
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

    fn public_index(&mut self, mut index: Table) -> Option<Table> {
        let url = self.name(index.get("url")?.as_str()?)?;
        index.retain(|key, _| ["name", "default", "explicit", "format"].contains(&key));
        index.insert("url".to_owned(), url.into());
        Some(index)
    }
}

fn is_npm_registry(key: &str) -> bool {
    key == "registry" || key.starts_with('@') && key.ends_with(":registry")
}
