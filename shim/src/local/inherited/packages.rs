//! The settings of the user's package managers that decide what those write into a project.

use std::collections::BTreeMap;
use std::path::PathBuf;

use sandbridge_protocol::Notice;
use sandbridge_protocol::guest::{GivenFile, Setup};
use toml::{Table, Value};

use super::network::Address;
use super::{Machine, advice, passed};
use crate::settings::{base_directory, config_directory, variable};

#[rustfmt::skip]
const NPM: &[&str] = &[
    "save-exact", "save-prefix", "package-lock", "lockfile-version", "omit-lockfile-registry-resolved",
    "legacy-peer-deps", "install-strategy", "install-links", "engine-strict", "ignore-scripts",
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
            packages.add_uv(machine);
            packages.add_poetry(machine);
            packages.add_npm(machine).await;
        }
        packages
    }

    /// pnpm and Yarn record their registry's address, so they go without the mirror where they can.
    pub fn describe(&self, setup: &mut Setup, has_network: bool, is_native: bool) {
        setup.env.extend(self.env.clone());
        setup.files.extend(self.files.iter().cloned());
        let is_in_reach =
            |registry: &Address| !registry.has_secret && (is_native || !registry.is_loopback);
        setup.npm_is_direct = has_network && self.npm_registry.as_ref().is_some_and(is_in_reach);
    }

    async fn add_npm(&mut self, machine: &Machine) {
        let listing =
            async { machine.ask(&machine.find("npm")?, &["config", "list", "--json"]).await.ok() };
        let all: serde_json::Value =
            serde_json::from_str(&listing.await.unwrap_or_default()).unwrap_or_default();
        let chosen =
            NPM.iter().filter(|key| !all[key].is_null()).map(|key| format!("{key}={}\n", all[key]));
        let mut lines: Vec<_> = chosen.collect();
        let registry = machine.config.shared.npm_registry.as_deref().or(all["registry"].as_str());
        self.npm_registry = registry.and_then(Address::parse);
        if let Some(Address { public, .. }) = &self.npm_registry {
            let root = format!("{}/", public.trim_end_matches('/'));
            lines.push(format!("registry={root}\n"));
            self.env.insert("SANDBRIDGE_LOCKFILE_REGISTRY".to_owned(), root);
        }
        self.files.push(GivenFile::new("home/.npmrc", lines.concat()));
    }

    /// A lockfile names its index, so uv would rewrite all of it for another.
    fn add_uv(&mut self, machine: &Machine) {
        let users = config_directory().map(|directory| directory.join("uv/uv.toml"));
        let files = variable("UV_CONFIG_FILE").map_or_else(
            || vec![Some("/etc/uv/uv.toml".into()), users],
            |only| vec![Some(only.into())],
        );
        let all: Table = files.into_iter().flat_map(|file| self.table(machine, file)).collect();
        let mut chosen: Table =
            all.clone().into_iter().filter(|(key, _)| UV.contains(&key.as_str())).collect();

        let list = |key| all.get(key).and_then(Value::as_array).cloned().unwrap_or_default();
        let words = |name| {
            variable(name)
                .unwrap_or_default()
                .split_whitespace()
                .map(Value::from)
                .collect::<Vec<_>>()
        };
        let extras =
            [words("UV_INDEX"), words("UV_EXTRA_INDEX_URL"), list("extra-index-url")].concat();
        let named =
            ["UV_DEFAULT_INDEX", "UV_INDEX_URL"].into_iter().find_map(variable).map(Value::from);
        let flagged = machine.config.shared.pip_index.clone().map(Value::from);
        // The first default wins.
        let indexes = (extras.into_iter().map(|url| index_at(&url, false)))
            .chain(named.map(|url| index_at(&url, true)))
            .chain(list("index").into_iter().filter_map(|index| index.try_into().ok()))
            .chain(all.get("index-url").cloned().or(flagged).map(|url| index_at(&url, true)));
        let (defaults, others): (Vec<_>, Vec<_>) = indexes
            .filter_map(public_index)
            .partition(|index| index.get("default") == Some(&true.into()));
        // In this form it yields to the mirror for `uv pip`, which records no address.
        chosen.extend(defaults.first().map(|index| ("index-url".to_owned(), index["url"].clone())));
        chosen.insert("index".to_owned(), others.into());
        self.files.push(GivenFile::new("config/uv/uv.toml", chosen.to_string()));
        self.env.extend(passed(UV_VARIABLES));
    }

    fn add_poetry(&mut self, machine: &Machine) {
        let directory = base_directory("XDG_CONFIG_HOME", ".config", "Library/Application Support");
        let all =
            self.table(machine, directory.map(|directory| directory.join("pypoetry/config.toml")));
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

    fn table(&mut self, machine: &Machine, file: Option<PathBuf>) -> Table {
        let Some(file) = file else { return Table::new() };
        machine.read_own(&file).unwrap_or_default().parse().unwrap_or_else(|error| {
            self.notices.push(advice::unreadable(&file, &error));
            Table::new()
        })
    }
}

/// In a variable, `NAME=` may come before the address.
fn index_at(address: &Value, is_default: bool) -> Table {
    let address = address.as_str().unwrap_or_default();
    let (name, url) = address.split_once('=').filter(|(name, _)| !name.contains(':')).unzip();
    let fields = [
        ("url", Some(url.unwrap_or(address).into())),
        ("name", name.map(Value::from)),
        ("default", Some(is_default.into())),
    ];
    fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

fn public_index(mut index: Table) -> Option<Table> {
    let url = Address::parse(index.get("url")?.as_str()?)?.public;
    index.retain(|key, _| ["name", "default", "explicit", "format"].contains(&key));
    index.insert("url".to_owned(), url.into());
    Some(index)
}
