//! cargo's settings: what stands in for its built-in registry, the registries that have names, and their tokens.

use std::collections::BTreeMap;
use std::path::PathBuf;

use sandbridge_service::registries::Credential;
use toml::Table;

use super::Machine;
use super::reader::Reader;
use crate::settings::{home, variable};

/// The user's sparse indexes, without the `sparse+` that cargo puts before each.
#[derive(Default)]
pub struct CargoSettings {
    /// The name and the index of the source that replaces the built-in registry.
    pub replacement: Option<(String, String)>,
    pub named: BTreeMap<String, String>,
    tables: Vec<Table>,
}

impl CargoSettings {
    pub fn read(reader: &mut Reader) -> Self {
        let Some(home) = cargo_home() else { return Self::default() };
        let files = ["credentials.toml", "credentials", "config.toml", "config"];
        let mut settings = Self {
            tables: files.map(|name| reader.toml(&home.join(name))).into(),
            ..Self::default()
        };
        let in_files =
            settings.tables.iter().filter_map(|table| table.get("registries")?.as_table());
        let in_variables = std::env::vars_os().filter_map(|(name, _)| {
            let name = name.to_str()?.strip_prefix("CARGO_REGISTRIES_")?.strip_suffix("_INDEX")?;
            Some(name.to_lowercase().replace('_', "-"))
        });
        let names = in_files.flat_map(Table::keys).cloned().chain(in_variables);
        let sparse = |address: String| address.strip_prefix("sparse+").map(str::to_owned);
        settings.named = names
            .filter_map(|it| {
                Some((it.clone(), sparse(settings.get(["registries", &it, "index"])?)?))
            })
            .collect();
        if let Some(name) = settings.get(["source", "crates-io", "replace-with"]) {
            let index = settings.get(["source", &name, "registry"]).and_then(sparse);
            settings.replacement =
                index.or(settings.named.get(&name).cloned()).map(|index| (name.clone(), index));
            if settings.replacement.is_none() {
                reader.fail(format!(
                    "The user's cargo takes its crates from {name}, which is not a sparse index."
                ));
            }
        }
        settings
    }

    fn get(&self, keys: [&str; 3]) -> Option<String> {
        let in_file = |table: &Table| {
            Some(table.get(keys[0])?.get(keys[1])?.get(keys[2])?.as_str()?.to_owned())
        };
        let name = format!("CARGO_{}", keys.join("_").to_uppercase().replace('-', "_"));
        variable(&name).or_else(|| self.tables.iter().find_map(in_file))
    }
}

pub fn cargo_home() -> Option<PathBuf> {
    let usual = || Some(home()?.join(".cargo"));
    variable("CARGO_HOME").map(PathBuf::from).or_else(usual).filter(|it| it.is_absolute())
}

pub async fn read(reader: &mut Reader<'_>, chosen: Option<String>) {
    let settings = CargoSettings::read(reader);
    let main = match chosen.or(settings.replacement.clone().map(|(_, index)| index)) {
        None => built_in(reader.machine).await,
        named => named,
    };
    let source = main.and_then(|index| reader.source(&index, false, "registry for cargo"));
    reader.sources.tiers.extend(source.map(|source| vec![source]));
    for (name, index) in &settings.named {
        let Some(source) = reader.source(index, false, &format!("registry {name} for cargo"))
        else {
            continue;
        };
        if let Some(token) = settings.get(["registries", name, "token"]) {
            reader.sources.authorize(source.root.clone(), Credential::bare(&token));
        }
        reader.sources.named_only.push(source);
    }
    reader.add_authorities(variable("CARGO_HTTP_CAINFO"));
}

/// cargo's index where nobody has set one. No command prints it, but cargo names it when it cannot reach it.
pub async fn built_in(machine: &Machine) -> Option<String> {
    let mut command = machine.command(&machine.find("cargo")?);
    command
        .env("CARGO_HOME", machine.root.join("cargo"))
        .env("RUSTUP_AUTO_INSTALL", "0")
        .env_remove("CARGO_NET_OFFLINE");
    command.env_remove("no_proxy").env_remove("NO_PROXY").args([
        "search",
        "--registry",
        "crates-io",
    ]);
    let output = command
        .args(["--config", "net.retry=0", "--config", "http.proxy='none://'"])
        .output()
        .await
        .ok()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let mut quoted =
        complaint.split('`').filter_map(|address| address.strip_suffix("/config.json"));
    quoted.next().map(|root| root.trim_start_matches("sparse+").to_owned())
}
