//! Go's settings: a list of proxies, a checksum database, and the modules that are private.

use std::path::PathBuf;

use super::reader::{Reader, lines};
use super::{Machine, netrc};
use crate::machine::answer_of;
use crate::settings::{base_directory, variable};

pub async fn read_proxies(reader: &mut Reader<'_>, chosen: Option<String>) {
    if chosen.is_none() {
        let private =
            setting(reader.machine, "GONOPROXY").or_else(|| setting(reader.machine, "GOPRIVATE"));
        reader.sources.unproxied = patterns(private);
    }
    reader.sources.private = patterns(
        ["GOPRIVATE", "GONOSUMDB"].into_iter().filter_map(|name| setting(reader.machine, name)),
    );
    for tier in tiers(&in_force(reader, chosen, "GOPROXY").await) {
        let tier =
            tier.iter().filter_map(|address| reader.source(address, false, "GOPROXY")).collect();
        reader.sources.tiers.push(tier);
    }
    netrc::read(reader);
}

pub async fn read_sumdb(reader: &mut Reader<'_>, chosen: Option<String>) {
    let address = sumdb_address(&in_force(reader, chosen, "GOSUMDB").await);
    let source = address.and_then(|address| reader.source(&address, false, "GOSUMDB"));
    reader.sources.tiers.extend(source.map(|source| vec![source]));
    netrc::read(reader);
}

fn patterns(lists: impl IntoIterator<Item = String>) -> Vec<String> {
    let lists: Vec<_> = lists.into_iter().collect();
    lists.iter().flat_map(|list| list.split(',')).map(|pattern| pattern.trim().to_owned()).collect()
}

/// The user's Go settings that Go inside a sandbox needs too, as variables.
pub fn variables(machine: &Machine) -> impl Iterator<Item = (String, String)> {
    let or_private = |name| setting(machine, name).or_else(|| setting(machine, "GOPRIVATE"));
    let settings = [
        // Only the first word is passed.
        // An address may follow, which can hold a password and only the mirror can reach.
        (
            "GOSUMDB",
            setting(machine, "GOSUMDB")
                .and_then(|it| Some(it.split_whitespace().next()?.to_owned())),
        ),
        ("GONOSUMDB", or_private("GONOSUMDB")),
        (
            "GONOPROXY",
            or_private("GONOPROXY")
                .filter(|_| machine.grants.network && machine.config.shared.go_proxy.is_none()),
        ),
    ];
    settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)))
}

/// Go's setting `name`, from its variable or else from the file that `go env -w` writes.
fn setting(machine: &Machine, name: &str) -> Option<String> {
    variable(name).or_else(|| {
        let usual = || {
            Some(
                base_directory("XDG_CONFIG_HOME", ".config", "Library/Application Support")?
                    .join("go/env"),
            )
        };
        let text = machine.read_own(&variable("GOENV").map(PathBuf::from).or_else(usual)?)?;
        let values = lines(&text).filter_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        values.last().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    })
}

async fn in_force(reader: &mut Reader<'_>, chosen: Option<String>, name: &str) -> String {
    let machine = reader.machine;
    if let Some(value) = chosen.or_else(|| setting(machine, name)) {
        return value;
    }
    built_in(machine, name).await.or_else(|| reader.miss_built_in()).unwrap_or_default()
}

/// What Go's setting `name` is where nobody has set it.
pub async fn built_in(machine: &Machine, name: &str) -> Option<String> {
    let mut command = machine.command(&machine.find("go")?);
    command.env("GOENV", "off").env_remove(name).args(["env", name]);
    answer_of(command).await.ok()
}

/// The proxies of `GOPROXY`, in groups. After `,` Go goes on only if the module is not found, and after `|` on
/// any failure. It reads no further than `direct` or `off`.
pub fn tiers(list: &str) -> Vec<Vec<String>> {
    let mut tiers = vec![Vec::new()];
    for item in list.split_inclusive([',', '|']) {
        let address = item.trim_end_matches([',', '|']).trim();
        let proxy = match address {
            "direct" | "off" => break,
            "" => None,
            _ if address.contains("://") => Some(address.to_owned()),
            _ => Some(format!("https://{address}")),
        };
        if let Some(tier) = tiers.last_mut() {
            tier.extend(proxy);
        }
        if item.ends_with(',') {
            tiers.push(Vec::new());
        }
    }
    tiers.retain(|tier| !tier.is_empty());
    tiers
}

/// The checksum database's address. Go's setting has the form `NAME[+KEY] [ADDRESS]`, and our own is just an address.
pub fn sumdb_address(setting: &str) -> Option<String> {
    match setting.split_whitespace().last()? {
        "off" => None,
        address if address.contains("://") => Some(address.to_owned()),
        name => Some(format!("https://{}", name.split('+').next()?)),
    }
}

#[test]
fn gos_lists_are_read_as_go_reads_them() {
    assert_eq!(
        tiers("a.test|http://b.test, c.test,,off,d.test"),
        [vec!["https://a.test", "http://b.test"], vec!["https://c.test"]]
    );
    assert_eq!(tiers("a.test|direct,b.test"), [["https://a.test"]]);
    assert!(tiers("direct,a.test").is_empty());
    let addresses =
        ["sums.test+KEY", "sums.test+KEY http://mirror.test", "off", ""].map(sumdb_address);
    assert_eq!(
        addresses,
        [Some("https://sums.test".into()), Some("http://mirror.test".into()), None, None]
    );
}
