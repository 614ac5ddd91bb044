//! The user's limits on which versions are chosen, such as a wait before a new release is trusted.

use std::collections::BTreeMap;

use toml::Value;

use super::{Machine, PackageSettings};
use crate::settings::variable;

const UV: [&str; 3] = ["exclude-newer", "prerelease", "resolution"];
const NPM: [&str; 2] = ["before", "min-release-age"];

/// The user's version limits, as the variables that uv and npm read.
/// Faults in the settings files are reported when the registries are read, not here.
pub fn version_limits(machine: &Machine) -> BTreeMap<String, String> {
    let PackageSettings { npm, uv, .. } = machine.package_settings();
    let uv = uv.for_pip();
    let of_uv = UV.into_iter().filter_map(|key| {
        let name = format!("UV_{}", key.to_uppercase().replace('-', "_"));
        let in_file = || match uv.all.get(key)? {
            Value::Datetime(time) => Some(time.to_string()),
            other => other.as_str().map(str::to_owned),
        };
        variable(&name).or_else(in_file).map(|value| (name, value))
    });
    let of_npm = NPM.into_iter().filter_map(|key| {
        Some((format!("npm_config_{}", key.replace('-', "_")), npm.get(key)?.clone()))
    });
    of_uv.chain(of_npm).collect()
}
