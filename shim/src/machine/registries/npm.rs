//! npm's settings: a registry, one for each scope, and credentials by address.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbridge_service::registries::{Credential, RegistryAccess};

use super::reader::{Reader, lines};
use super::{Machine, PackageSettings};
use crate::machine::answer_of;
use crate::settings::{expanded, variable};

type Entries = BTreeMap<String, String>;

pub async fn read(reader: &mut Reader<'_>, chosen: Option<String>) {
    let PackageSettings { npm: settings, npm_faults, .. } = reader.machine.package_settings();
    reader.faults.clone_from(npm_faults);
    let get = |name: &str| {
        settings.get(name).filter(|value| !["", "null", "false"].contains(&value.as_str())).cloned()
    };
    let registry = match chosen.or_else(|| get("registry")) {
        None => built_in(reader.machine).await,
        named => named,
    };
    let source = registry
        .or_else(|| reader.miss_built_in())
        .and_then(|address| reader.source(&address, false, "registry for npm"));
    reader.sources.tiers.extend(source.map(|source| vec![source]));
    for (name, address) in settings {
        if let Some(scope) = name.strip_suffix(":registry").filter(|scope| scope.starts_with('@')) {
            let source = reader.source(address, false, &format!("{name} for npm"));
            reader.sources.scopes.extend(source.map(|source| (scope.to_owned(), source)));
        }
    }
    let mut places: Vec<_> = settings
        .keys()
        .filter_map(|name| Some(name.strip_prefix("//")?.rsplit_once(':')?.0))
        .collect();
    places.dedup();
    for place in places {
        let of_place = |name: &str| get(&format!("//{place}:{name}"));
        if let Some(credential) = credential(of_place) {
            reader.authorize(&format!("{}/", place.trim_end_matches('/')), false, &credential);
        }
        let host = place.split('/').next().unwrap_or(place);
        reader
            .add_client_certificate(host, ["certfile", "keyfile"].into_iter().filter_map(of_place));
    }
    reader.add_authorities(get("cafile"));
    reader.add_authorities(variable("NODE_EXTRA_CA_CERTS"));
    reader.access.authorities.extend(get("ca").or_else(|| get("ca[]")));
    reader.access.proxy = get("https-proxy").or_else(|| get("proxy"));
    reader.access.no_proxy = get("noproxy");
    if settings.get("strict-ssl").is_some_and(|strict| strict == "false") {
        reader.access.unverified.push(RegistryAccess::ANY_HOST.to_owned());
    }
}

/// npm's registry where nobody has set one.
pub async fn built_in(machine: &Machine) -> Option<String> {
    let mut command = machine.command(&machine.find("npm")?);
    for (name, _) in std::env::vars_os() {
        if name.eq_ignore_ascii_case("npm_config_registry") {
            command.env_remove(name);
        }
    }
    command.args([
        "config",
        "get",
        "registry",
        "--userconfig=/dev/null",
        "--globalconfig=/dev/null/none",
    ]);
    answer_of(command).await.ok()
}

fn credential(get: impl Fn(&str) -> Option<String>) -> Option<Credential> {
    let decoded = |name| String::from_utf8(BASE64_STANDARD.decode(get(name)?).ok()?).ok();
    let pair = || {
        decoded("_auth")?.split_once(':').map(|(user, password)| Credential::basic(user, password))
    };
    let apart = || Some(Credential::basic(&get("username")?, &decoded("_password")?));
    get("_authToken").map(|token| Credential::bearer(&token)).or_else(pair).or_else(apart)
}

/// Reads npm's settings. Variables override the user's file, which overrides the global one.
pub fn settings(reader: &mut Reader) -> Entries {
    let given: Entries = std::env::vars_os()
        .filter_map(|(name, value)| in_variable(name.to_str()?, value.to_str()?))
        .collect();
    let mut settings = parse(
        &reader.text(&expanded(given.get("userconfig").map_or("~/.npmrc", String::as_str))),
        variable,
    );
    settings.extend(given);
    let node = reader.machine.find("node").and_then(|node| node.canonicalize().ok());
    let prefix = settings
        .get("prefix")
        .map(|prefix| expanded(prefix))
        .or_else(|| Some(node?.ancestors().nth(2)?.to_owned()));
    let named = settings.get("globalconfig").map(|file| vec![expanded(file)]);
    // Debian's and Homebrew's npm look for the global file elsewhere than under Node's own prefix.
    let usual = || {
        ["/etc/npmrc", "/opt/homebrew/etc/npmrc"]
            .map(PathBuf::from)
            .into_iter()
            .chain(prefix.map(|it| it.join("etc/npmrc")))
            .collect()
    };
    let global: Entries = named
        .unwrap_or_else(usual)
        .iter()
        .flat_map(|file| parse(&reader.text(file), variable))
        .collect();
    global.into_iter().chain(settings).collect()
}

fn in_variable(name: &str, value: &str) -> Option<(String, String)> {
    let (start, key) = name.split_at_checked("npm_config_".len())?;
    let key =
        if key.starts_with("//") { key.to_owned() } else { key.to_lowercase().replace('_', "-") };
    (start.eq_ignore_ascii_case("npm_config_") && !value.is_empty())
        .then(|| (key, value.to_owned()))
}

fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Entries {
    let plain = |text: &str| {
        let text = text.trim();
        let quoted = serde_json::from_str(text)
            .ok()
            .or_else(|| Some(text.strip_prefix('\'')?.strip_suffix('\'')?.to_owned()));
        let text: String = quoted
            .unwrap_or_else(|| text.split([';', '#']).next().unwrap_or_default().trim().to_owned());
        let mut pieces = text.split("${");
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |whole, piece| {
            let (name, rest) = piece.split_once('}').unwrap_or(("", piece));
            whole + &variable(name.trim_end_matches('?')).unwrap_or_default() + rest
        })
    };
    let mut entries = Entries::new();
    for (name, value) in lines(text).filter_map(|line| line.split_once('=')) {
        let name = plain(name);
        let value = plain(value);
        let earlier = entries.remove(&name).filter(|_| name.ends_with("[]"));
        entries
            .insert(name, earlier.map_or(value.clone(), |earlier| format!("{earlier}\n{value}")));
    }
    entries
}

#[test]
fn values_may_be_quoted_and_may_name_variables() {
    let text = "; mine\r\n//a.test/:_authToken = ${TOKEN}==  # old\r\n@b:registry=\"http://b.test/#c\"\rca[]='one'\nca[]=two${ABSENT?}";
    let entries = parse(text, |name| (name == "TOKEN").then(|| "secret".to_owned()));
    let entries: Vec<_> = entries.iter().map(|(name, value)| [name, value]).collect();
    assert_eq!(
        entries,
        [
            ["//a.test/:_authToken", "secret=="],
            ["@b:registry", "http://b.test/#c"],
            ["ca[]", "one\ntwo"]
        ]
    );
}
