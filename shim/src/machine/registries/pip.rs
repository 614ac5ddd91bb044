//! pip's settings. It takes the best version that any of its indexes has.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandbridge_service::registries::{RegistryAccess, Source};

use super::reader::{Reader, lines};
use super::{Machine, netrc};
use crate::mac;
use crate::machine::toolchain::trusted_python;
use crate::settings::{base_directory, config_directory, expanded, variable};

/// The values in pip's files, keyed by section and name.
type Entries = BTreeMap<(String, String), String>;

pub struct PipSettings {
    entries: Entries,
    python: Option<PathBuf>,
}

pub async fn read(reader: &mut Reader<'_>, chosen: Option<String>) {
    let settings = PipSettings::read(reader).await;
    let tier = match chosen {
        Some(address) => reader.source(&address, false, "--pip-index").into_iter().collect(),
        None => settings.sources(reader, true).await,
    };
    reader.sources.tiers.extend((!tier.is_empty()).then_some(tier));
    netrc::read(reader);
}

impl PipSettings {
    /// Reads pip's settings, and gives `reader` the proxy, certificates and trusted hosts that they name.
    pub async fn read(reader: &mut Reader<'_>) -> Self {
        let python = trusted_python(reader.machine).await;
        Self::read_for(reader, python)
    }

    /// The same for one Python. With none, the file in a Python's own directory is not read.
    pub fn read_for(reader: &mut Reader<'_>, python: Option<PathBuf>) -> Self {
        let mut settings = Self { entries: Entries::new(), python };
        for file in files(settings.python.as_deref()) {
            let text = reader.text(&file);
            match parse(&text) {
                Some(entries) => settings.entries.extend(entries),
                None => reader.fail(format!(
                    "The user's {} is not in the form that pip reads.",
                    file.display()
                )),
            }
        }
        reader.add_authorities(
            settings
                .get("cert")
                .or_else(|| variable("REQUESTS_CA_BUNDLE"))
                .or_else(|| variable("CURL_CA_BUNDLE")),
        );
        reader.add_client_certificate(RegistryAccess::ANY_HOST, settings.get("client-cert"));
        reader.access.proxy = settings.get("proxy");
        reader.access.unverified.extend(settings.list("trusted-host"));
        settings
    }

    /// pip's indexes and `find-links`.
    /// Its built-in index is included only with `with_built_in`, if no other replaces it.
    pub async fn sources(&self, reader: &mut Reader<'_>, with_built_in: bool) -> Vec<Source> {
        let mut wanted: Vec<_> =
            self.list("find-links").into_iter().map(|it| ("find-links", it)).collect();
        if !self
            .get("no-index")
            .is_some_and(|it| ["1", "true", "yes", "on"].contains(&&*it.to_lowercase()))
        {
            let index = match self.get("index-url") {
                None if with_built_in => built_in(reader.machine, self.python.as_deref())
                    .await
                    .or_else(|| reader.miss_built_in()),
                named => named,
            };
            wanted.extend(index.map(|index| ("index-url", index)));
            wanted
                .extend(self.list("extra-index-url").into_iter().map(|it| ("extra-index-url", it)));
        }
        let source = |(name, address): (_, String)| {
            reader.source(&address, name == "find-links", &format!("{name} for pip"))
        };
        wanted.into_iter().filter_map(source).collect()
    }

    /// The addresses of the indexes that the user has set.
    pub fn indexes(&self) -> Vec<String> {
        [self.list("index-url"), self.list("extra-index-url")].concat()
    }

    /// Whether the user has told pip where packages are.
    pub fn names_sources(&self) -> bool {
        ["index-url", "extra-index-url", "find-links", "no-index"]
            .iter()
            .any(|name| self.get(name).is_some())
    }

    fn get(&self, name: &str) -> Option<String> {
        let in_section =
            |section: &str| self.entries.get(&(section.to_owned(), name.to_owned())).cloned();
        let given = variable(&format!("PIP_{}", name.to_uppercase().replace('-', "_")));
        given.or_else(|| {
            ["install", "global"].into_iter().filter_map(in_section).find(|value| !value.is_empty())
        })
    }

    fn list(&self, name: &str) -> Vec<String> {
        self.get(name).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
    }
}

/// pip's index where nobody has set one, as the pip of `python` has it.
pub async fn built_in(machine: &Machine, python: Option<&Path>) -> Option<String> {
    machine.ask(python?, &["-BISc", include_str!("pip_index.py")]).await.ok()
}

/// pip's configuration files. Each overrides those before it.
fn files(python: Option<&Path>) -> Vec<PathBuf> {
    let named = variable("PIP_CONFIG_FILE").map(PathBuf::from);
    if named.as_deref() == Some(Path::new("/dev/null")) {
        return Vec::new();
    }
    let usual = if mac::is_this_machine() { "/Library/Application Support" } else { "/etc/xdg" };
    let systems = variable("XDG_CONFIG_DIRS").unwrap_or(usual.to_owned());
    let mut files: Vec<_> =
        std::env::split_paths(&systems).map(|path| path.join("pip/pip.conf")).collect();
    files.push("/etc/pip.conf".into());
    if !named.as_deref().is_some_and(Path::exists) {
        let users = [
            config_directory(),
            base_directory("XDG_CONFIG_HOME", ".config", "Library/Application Support"),
        ];
        files.push(expanded("~/.pip/pip.conf"));
        files.extend(users.into_iter().flatten().map(|path| path.join("pip/pip.conf")));
    }
    let prefix = variable("VIRTUAL_ENV")
        .map(PathBuf::from)
        .or_else(|| Some(python?.ancestors().nth(2)?.to_owned()));
    files.extend(prefix.map(|prefix| prefix.join("pip.conf")).into_iter().chain(named));
    files.dedup();
    files
}

/// Parses a `pip.conf`. A line that is indented further than its setting's name continues the value.
fn parse(text: &str) -> Option<Entries> {
    let mut entries = Entries::new();
    let mut section = None;
    let mut last = None;
    for line in lines(text) {
        let indent = line.len() - line.trim_start().len();
        let line = line.trim();
        if let Some((key, _)) = last.as_ref().filter(|(_, of_name)| indent > *of_name) {
            let value: &mut String = entries.get_mut(key)?;
            value.extend([if value.is_empty() { "" } else { " " }, line]);
        } else if let Some((name, _)) =
            line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']'))
        {
            section = Some(name.to_owned());
            last = None;
        } else {
            let (name, value) = line.split_once(['=', ':'])?;
            let key = (
                section.clone()?,
                name.trim().trim_start_matches("--").to_lowercase().replace('_', "-"),
            );
            entries.insert(key.clone(), value.trim().to_owned());
            last = Some((key, indent));
        }
    }
    Some(entries)
}

#[test]
fn a_value_may_go_on_over_lines() {
    let entries = parse("; mine\r\n[global]\r\n  Index_URL: http://a.test/?b=c \r\n  extra-index-url =\r\n    one\r\n\r\n    two\r\n").unwrap();
    let entries: Vec<_> =
        entries.iter().map(|((section, name), value)| [section, name, value]).collect();
    assert_eq!(
        entries,
        [["global", "extra-index-url", "one two"], ["global", "index-url", "http://a.test/?b=c"]]
    );
    assert_eq!(parse("index-url = http://a.test"), None);
}
