//! uv's settings. It takes a package from the first of its indexes that has it.
//!
//! `libraries` are installed by uv, so pip's indexes follow uv's.

use std::path::{Path, PathBuf};

use sandbridge_service::registries::{Credential, RegistryAccess, Source};
use toml::{Table, Value};

use super::pip::{self, PipSettings};
use super::reader::Reader;
use super::{PackageSettings, netrc};
use crate::settings::{config_directory, variable};

pub struct UvSettings {
    /// Every setting in uv's files. The user's file overrides the system's.
    pub all: Table,
}

pub async fn read(reader: &mut Reader<'_>, chosen: Option<String>) {
    let PackageSettings { uv, uv_faults, .. } = reader.machine.package_settings();
    reader.faults.clone_from(uv_faults);
    let settings = uv.for_pip();
    if chosen.is_some() {
        pip::read(reader, chosen).await;
    } else {
        let pip = PipSettings::read(reader).await;
        let (others, default) = settings.indexes();
        let uses_indexes = settings.all.get("no-index") != Some(&true.into());
        let pips = pip.sources(reader, uses_indexes && default.is_none()).await;
        let (explicit, implicit): (Vec<_>, Vec<_>) =
            others.iter().partition(|index| index.get("explicit") == Some(&true.into()));
        reader.sources.named_only =
            explicit.into_iter().filter_map(|it| source(reader, it)).collect();
        let mut tiers: Vec<Vec<_>> = implicit
            .into_iter()
            .chain(&default)
            .filter_map(|it| source(reader, it))
            .map(|it| vec![it])
            .collect();
        tiers.extend((!pips.is_empty()).then_some(pips));
        let strategy = variable("UV_INDEX_STRATEGY")
            .or_else(|| Some(settings.all.get("index-strategy")?.as_str()?.to_owned()));
        if strategy.is_some_and(|strategy| strategy.starts_with("unsafe")) {
            tiers = vec![tiers.concat()];
        }
        let places = settings.words("UV_FIND_LINKS", "find-links");
        let folders =
            places.iter().filter_map(|place| reader.source(place, true, "find-links for uv"));
        let mut last = tiers.pop().unwrap_or_default();
        last.extend(folders);
        tiers.push(last);
        if !uses_indexes {
            for tier in &mut tiers {
                tier.retain(|source| source.is_flat);
            }
        }
        tiers.retain(|tier| !tier.is_empty());
        reader.sources.tiers = tiers;
        netrc::read(reader);
    }
    reader.add_client_certificate(RegistryAccess::ANY_HOST, variable("SSL_CLIENT_CERT"));
    let insecure = settings.words("UV_INSECURE_HOST", "allow-insecure-host");
    let host =
        |it: &String| it.rsplit("://").next().map(|host| host.trim_end_matches('/').to_owned());
    reader.access.unverified.extend(insecure.iter().filter_map(host));
}

fn source(reader: &mut Reader, index: &Table) -> Option<Source> {
    let text = |key| index.get(key).and_then(Value::as_str);
    let source = reader.source(text("url")?, text("format") == Some("flat"), "index for uv")?;
    let name = text("name")
        .unwrap_or_default()
        .to_uppercase()
        .replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    let [user, password] =
        ["USERNAME", "PASSWORD"].map(|part| variable(&format!("UV_INDEX_{name}_{part}")));
    if user.is_some() || password.is_some() {
        let credential =
            Credential::basic(&user.unwrap_or_default(), &password.unwrap_or_default());
        reader.sources.authorize(source.root.clone(), credential);
    }
    Some(source)
}

impl UvSettings {
    pub fn read(reader: &mut Reader) -> Self {
        let usual = || {
            vec![Some("/etc/uv/uv.toml".into()), config_directory().map(|it| it.join("uv/uv.toml"))]
        };
        let files =
            variable("UV_CONFIG_FILE").map_or_else(usual, |only| vec![Some(PathBuf::from(only))]);
        Self { all: files.iter().flatten().flat_map(|file| reader.toml(file)).collect() }
    }

    /// These settings as `uv pip` reads them.
    pub fn for_pip(&self) -> Self {
        let mut all = self.all.clone();
        all.extend(self.all.get("pip").and_then(Value::as_table).cloned().unwrap_or_default());
        Self { all }
    }

    /// uv's indexes, each as an `[[index]]` table: those that are tried first, and the default one.
    pub fn indexes(&self) -> (Vec<Table>, Option<Table>) {
        let extras =
            [self.words("UV_INDEX", ""), self.words("UV_EXTRA_INDEX_URL", "extra-index-url")]
                .concat();
        let named = ["UV_DEFAULT_INDEX", "UV_INDEX_URL"].into_iter().find_map(variable);
        let tables = self.all.get("index").and_then(Value::as_array).into_iter().flatten();
        let (defaults, others): (Vec<_>, Vec<_>) = (extras.iter().map(|url| index_at(url, false)))
            .chain(named.map(|url| index_at(&url, true)))
            .chain(tables.filter_map(Value::as_table).cloned())
            .chain(self.all.get("index-url").and_then(Value::as_str).map(|url| index_at(url, true)))
            .partition(|index| index.get("default") == Some(&true.into()));
        (others, defaults.into_iter().next())
    }

    /// Whether the user has told uv where packages are.
    pub fn names_sources(&self) -> bool {
        let settings = self.for_pip();
        settings.indexes() != (Vec::new(), None)
            || settings.all.contains_key("no-index")
            || !settings.words("UV_FIND_LINKS", "find-links").is_empty()
    }

    /// The words of the variable `name`, followed by the list `key` from the files.
    fn words(&self, name: &str, key: &str) -> Vec<String> {
        let given = variable(name).unwrap_or_default();
        let listed = self.all.get(key).and_then(Value::as_array);
        let listed = listed.into_iter().flatten().filter_map(Value::as_str);
        given.split_whitespace().chain(listed).map(str::to_owned).collect()
    }
}

impl Reader<'_> {
    pub fn toml(&mut self, file: &Path) -> Table {
        self.text(file).parse().unwrap_or_else(|error: toml::de::Error| {
            // The error's full text would quote the file, which may hold a token.
            let file = file.display();
            let fault = error.message();
            self.fail(format!("The user's {file} is not valid TOML ({fault}), so none of its settings apply in the sandbox."));
            Table::new()
        })
    }
}

/// Makes an `[[index]]` table for `address`. In a variable, `NAME=` may come before the URL.
fn index_at(address: &str, is_default: bool) -> Table {
    let (name, url) = address.split_once('=').filter(|(name, _)| !name.contains(':')).unzip();
    let fields = [
        ("url", Some(url.unwrap_or(address).into())),
        ("name", name.map(Value::from)),
        ("default", Some(is_default.into())),
    ];
    fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}
