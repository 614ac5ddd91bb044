//! Which paths name packages. Everything else is refused.

use percent_encoding::percent_decode_str;
use sandbridge_protocol::guest::Registry;
use url::Url;

use super::links::Signer;
use super::upstream::Kind;

const MAX_PATH: usize = 400;

/// What a path on the mirror asks for.
#[derive(Debug, PartialEq, Eq)]
pub enum Wanted {
    /// A page under the registry that links to downloads.
    Index(String),
    /// Anything else under the registry that changes.
    Listing(String),
    /// A file of one version, under the registry.
    Archive(String),
    /// A download that an index page linked to.
    Link(Url),
    /// Go asks whether the mirror also serves the checksum database.
    SumdbSupport,
}

impl Wanted {
    /// For what lies under a registry: its path there, how it can change, and whether it is a page of links.
    pub fn under_registry(self, registry: Registry) -> Option<(String, Kind, bool)> {
        Some(match self {
            Self::Index(path) => (path, Kind::Listing, true),
            Self::Listing(path) => (path, Kind::Listing, false),
            Self::Archive(path) if matches!(registry, Registry::Go | Registry::Sumdb) => {
                (path, Kind::Checksummed, false)
            }
            Self::Archive(path) => (path, Kind::Archive, false),
            Self::Link(_) | Self::SumdbSupport => return None,
        })
    }
}

pub fn parse(path: &str, signer: &Signer) -> Option<(Registry, Wanted)> {
    if let Some((registry, url)) = signer.verify(path) {
        return Some((registry, Wanted::Link(url)));
    }
    let (kind, rest) = path.strip_prefix('/')?.split_once('/')?;
    let (registry, rest) =
        match (kind, rest.strip_prefix("sumdb/").and_then(|it| it.split_once('/'))) {
            ("go", Some((_, "supported"))) => return Some((Registry::Sumdb, Wanted::SumdbSupport)),
            ("go", Some((_, rest))) => (Registry::Sumdb, rest),
            ("go", None) => (Registry::Go, rest),
            ("pip", _) => (Registry::Pip, rest),
            ("uv", _) => (Registry::Uv, rest),
            ("npm", _) => (Registry::Npm, rest),
            _ => return None,
        };
    Some((registry, under(registry, rest)?))
}

/// What `path` asks for, where it is relative to the root of a registry.
pub fn under(registry: Registry, path: &str) -> Option<Wanted> {
    use Registry::{Cargo, Go, Npm, Pip, Poetry, Sumdb, Uv, Yarn};
    let path = percent_decode_str(path).decode_utf8().ok()?;
    let segments: Vec<_> = path.strip_suffix('/').unwrap_or(&path).split('/').collect();
    if path.len() > MAX_PATH || !segments.iter().copied().all(is_plain) {
        return None;
    }
    let file = || Wanted::Archive(segments.join("/"));
    let listing = || Wanted::Listing(segments.join("/"));
    let ends_with =
        |name: &str, endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    Some(match (registry, &segments[..]) {
        (Pip | Uv | Poetry, [project]) if is_name(project) => Wanted::Index(format!("{project}/")),
        (Npm | Yarn, [first, ..]) => {
            let name_length = if first.starts_with('@') { 2 } else { 1 };
            let (name, tail) = segments
                .split_at_checked(name_length)
                .filter(|(name, _)| is_name(name[name_length - 1]))?;
            match tail {
                [] => Wanted::Index(name.join("%2f")),
                [version] if is_name(version) => {
                    Wanted::Index(format!("{}/{version}", name.join("%2f")))
                }
                ["-", archive] if ends_with(archive, &[".tgz"]) => file(),
                _ => return None,
            }
        }
        (Cargo, [directories @ .., name])
            if is_name(name) && directories.join("/") == crate_directory(name) =>
        {
            listing()
        }
        (Cargo, ["config.json"])
        | (Sumdb, ["latest"] | ["lookup", _, ..])
        | (Go, [_, .., "@latest"] | [_, .., "@v", "list"]) => listing(),
        (Sumdb, ["tile", numbers @ ..]) if is_tile(numbers) => file(),
        // An `.info` file can change, since its version may be a branch's name.
        (Go, [_, .., "@v", name]) if ends_with(name, &[".info"]) => listing(),
        (Go, [_, .., "@v", name]) if ends_with(name, &[".mod", ".zip"]) => file(),
        _ => return None,
    })
}

/// The directory of cargo's index that lists the crate `name`, which must be in ASCII.
pub fn crate_directory(name: &str) -> String {
    match name.len() {
        length @ 0..=2 => length.to_string(),
        3 => format!("3/{}", &name[..1]),
        _ => format!("{}/{}", &name[..2], &name[2..4]),
    }
}

/// The mirror's plain path for `link`, if the link is where npm's registries usually keep a tarball. A lockfile need
/// not record such a path, and it maps back to the registry's own.
pub fn of_usual_tarball(link: &Url, root: &Url, signer: &Signer) -> Option<String> {
    let is_plain = link.origin() == root.origin() && link.query().is_none();
    let path = format!("/npm/{}", link.path().strip_prefix(root.path()).filter(|_| is_plain)?);
    matches!(parse(&path, signer)?, (_, Wanted::Archive(_))).then_some(path)
}

/// Whether `segment` means the same to every server, and cannot lead upward.
pub fn is_plain(segment: &str) -> bool {
    !segment.trim_matches('.').is_empty()
        && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-~!+@".contains(&byte))
}

/// Whether `segments` name a tile of Go's checksum database, such as `8/0/x001/234.p/5`.
fn is_tile(segments: &[&str]) -> bool {
    let is_number = |segment: &&str| {
        *segment == "data"
            || segment.trim_start_matches('x').trim_end_matches(".p").parse::<u16>().is_ok()
    };
    (3..=8).contains(&segments.len()) && segments.iter().all(is_number)
}

/// Whether `segment` can be a package's name. Names that start with punctuation are registries' own endpoints.
pub fn is_name(segment: &str) -> bool {
    segment.starts_with(|first: char| first.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn package_paths_are_allowed() {
        let index = |path: &str| Wanted::Index(path.into());
        let file = |path: &str| Wanted::Archive(path.into());
        for (path, expected) in [
            ("/pip/pandas/", (Registry::Pip, index("pandas/"))),
            ("/npm/@types%2fnode", (Registry::Npm, index("@types%2fnode"))),
            ("/npm/@types/node/22.0.0", (Registry::Npm, index("@types%2fnode/22.0.0"))),
            ("/npm/left/-/left-1.0.0.tgz", (Registry::Npm, file("left/-/left-1.0.0.tgz"))),
            ("/go/a.test/%21b/@v/v1.0.0.zip", (Registry::Go, file("a.test/!b/@v/v1.0.0.zip"))),
            ("/go/sumdb/sum.test/tile/8/0/001", (Registry::Sumdb, file("tile/8/0/001"))),
        ] {
            assert_eq!(
                parse(path, &Signer::new(sandbridge_protocol::Uuid::random())),
                Some(expected)
            );
        }
    }

    #[test]
    fn other_paths_are_not() {
        for path in [
            "/pip/",
            "/pip/a/b",
            "/pip/..",
            "/pip/%2e%2e/",
            "/pip/a?q=1",
            "/pip/a%5cb",
            "/npm/-/whoami",
            "/npm/@a",
            "/npm/a/-/b",
            "/go/a/../../b/@v/list",
            "/go/a/@v/b",
            "//evil.test/",
            "",
        ] {
            assert_eq!(
                parse(path, &Signer::new(sandbridge_protocol::Uuid::random())),
                None,
                "{path}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..Default::default() })]

        #[test]
        fn no_path_leads_out_of_its_registry(
            path in r"/(pip|npm|go)(/(a|@a|\.\.|%2e%2e|%2f|%252e|-|@v|list|a\.tgz|a:b|\\|)){1,5}",
        ) {
            if let Some((_, Wanted::Index(path) | Wanted::Listing(path) | Wanted::Archive(path))) = parse(&path, &Signer::new(sandbridge_protocol::Uuid::random())) {
                let url = Url::parse("https://registry.test/root/").unwrap().join(&format!("./{path}")).unwrap();
                prop_assert_eq!(url.as_str(), format!("https://registry.test/root/{path}"));
            }
        }
    }
}
