//! Where a registry of cargo's keeps its archives. Its `config.json` says so in a pattern, and its pages have no links.

use serde_json::Value;
use url::Url;

use super::paths::{crate_directory, is_name, is_plain};

const MAX_WORDS: usize = 12;
const MAX_WORD: usize = 64;

/// `config` as the sandbox gets it. The host adds any token, so cargo must not look for one.
pub fn config_for_sandbox(config: &[u8]) -> Option<Vec<u8>> {
    let mut config: Value = serde_json::from_slice(config).ok()?;
    config.as_object_mut()?.remove("auth-required");
    serde_json::to_vec(&config).ok()
}

pub fn pattern_in(config: &[u8]) -> Option<String> {
    let config: Value = serde_json::from_slice(config).ok()?;
    let pattern = config["dl"].as_str()?;
    let rest = if pattern.contains('{') { "" } else { "/{crate}/{version}/download" };
    Some(format!("{pattern}{rest}"))
}

/// All that `url` says, as `NAME/VERSION/CHECKSUM`, if `pattern` puts an archive there.
pub fn archive_at(pattern: &str, url: &Url) -> Option<String> {
    let words = url[url::Position::BeforePath..].rsplit(['/', '?', '&', '=']).take(MAX_WORDS);
    let words: Vec<_> = words
        .filter(|word| is_plain(word) && is_name(word) && word.len() <= 2 * MAX_WORD)
        .collect();
    let checksum = words.iter().find(|word| word.len() == 64).unwrap_or(&"");
    let apart = words.iter().flat_map(|name| words.iter().map(move |version| (*name, *version)));
    let files = words.iter().filter_map(|word| word.strip_suffix(".crate"));
    let joined = files
        .flat_map(|file| file.match_indices('-').map(|(at, _)| (&file[..at], &file[at + 1..])));
    let fits = |&(name, version): &(&str, &str)| {
        let directory = crate_directory(name);
        let values = [
            ("{crate}", name),
            ("{version}", version),
            ("{prefix}", &directory),
            ("{lowerprefix}", &directory.to_lowercase()),
            ("{sha256-checksum}", checksum),
        ];
        let filled =
            values.iter().fold(pattern.to_owned(), |text, (mark, value)| text.replace(mark, value));
        Url::parse(&filled).is_ok_and(|filled| filled == *url)
    };
    apart.chain(joined).find(fits).map(|(name, version)| format!("{name}/{version}/{checksum}"))
}

#[test]
fn only_an_address_that_the_pattern_gives_is_an_archives() {
    let at = |config: &str, url: &str| {
        archive_at(&pattern_in(format!(r#"{{"dl": "{config}"}}"#).as_bytes())?, &url.parse().ok()?)
    };
    for (config, url, expected) in [
        ("https://a.test:443/c", "https://a.test/c/serde/1.0.0+b/download", true),
        (
            "https://a.test/{lowerprefix}/{crate}-{version}.crate",
            "https://a.test/a-/b-/A-b-c-1-rc.crate",
            true,
        ),
        ("https://a.test/c", "https://a.test/c/serde/1.0.0/download?data", false),
        ("https://a.test/c", "https://a.test/c/serde/more/1.0.0/download", false),
        ("https://a.test/c", "https://b.test/c/serde/1.0.0/download", false),
    ] {
        assert_eq!(at(config, url).is_some(), expected, "{url}");
    }
}
