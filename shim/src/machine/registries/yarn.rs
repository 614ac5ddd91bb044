//! Yarn's settings. It has a registry of its own, and otherwise follows npm's.

use super::reader::{Reader, lines};
use super::{Machine, npm};
use crate::machine::answer_of;
use crate::settings::{expanded, variable};

/// Each of Yarn's files in the user's home, with its name for the registry. The first is that of version 1.
pub const FILES: [(&str, &str); 2] =
    [(".yarnrc", "registry"), (".yarnrc.yml", "npmRegistryServer:")];

/// The registry that one of [`FILES`] sets.
pub fn registry_in(machine: &Machine, (file, key): (&str, &str)) -> Option<String> {
    let text = machine.read_own(&expanded(&format!("~/{file}")))?;
    let value = lines(&text).find_map(|line| line.strip_prefix(key)?.strip_prefix([' ', '\t']))?;
    Some(value.split_whitespace().next()?.trim_matches(['"', '\'']).to_owned())
}

pub async fn read(reader: &mut Reader<'_>, chosen: Option<String>) {
    let machine = reader.machine;
    let mut named = FILES.into_iter().filter_map(|file| registry_in(machine, file));
    let registry = match chosen.or_else(|| named.next()).or_else(|| variable("YARN_REGISTRY")) {
        None => ask(machine).await,
        named => named,
    };
    if registry.is_some() {
        npm::read(reader, registry).await;
        let others: Vec<_> = named
            .filter_map(|address| reader.source(&address, false, "registry for Yarn"))
            .collect();
        reader.sources.named_only.extend(others);
    }
}

async fn ask(machine: &Machine) -> Option<String> {
    let mut command = machine.command(&machine.find("yarn")?);
    // These keep it from fetching another Yarn, or from starting one that a settings file names.
    command
        .env("COREPACK_ENABLE_NETWORK", "0")
        .env("YARN_IGNORE_PATH", "1")
        .args(["config", "get", "registry"]);
    answer_of(command).await.ok()
}
