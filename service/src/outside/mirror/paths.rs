//! Which paths name packages. Everything else is refused.

use percent_encoding::percent_decode_str;
use sandbridge_protocol::guest::Registry;
use url::Url;

use super::links::Signer;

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

pub fn parse(path: &str, signer: &Signer) -> Option<(Registry, Wanted)> {
    if let Some((registry, url)) = signer.verify(path) {
        return Some((registry, Wanted::Link(url)));
    }
    let path = percent_decode_str(path.strip_prefix('/')?).decode_utf8().ok()?;
    let segments: Vec<_> = path.strip_suffix('/').unwrap_or(&path).split('/').collect();
    if path.len() > MAX_PATH || !segments.iter().copied().all(is_plain) {
        return None;
    }
    let file = |segments: &[&str]| Wanted::Archive(segments.join("/"));
    let listing = |segments: &[&str]| Wanted::Listing(segments.join("/"));
    let ends_with =
        |name: &str, endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    Some(match segments[..] {
        ["pip", project] if is_name(project) => {
            (Registry::Pip, Wanted::Index(format!("{project}/")))
        }
        ["uv", project] if is_name(project) => (Registry::Uv, Wanted::Index(format!("{project}/"))),
        ["npm", ref rest @ ..] => {
            let name_length = if rest.first()?.starts_with('@') { 2 } else { 1 };
            let (name, tail) = rest
                .split_at_checked(name_length)
                .filter(|(name, _)| is_name(name[name_length - 1]))?;
            match tail {
                [] => (Registry::Npm, Wanted::Index(name.join("%2f"))),
                [version] if is_name(version) => {
                    (Registry::Npm, Wanted::Index(format!("{}/{version}", name.join("%2f"))))
                }
                ["-", archive] if ends_with(archive, &[".tgz"]) => (Registry::Npm, file(rest)),
                _ => return None,
            }
        }
        ["go", "sumdb", _, "supported"] => (Registry::Sumdb, Wanted::SumdbSupport),
        ["go", "sumdb", _, "latest"] | ["go", "sumdb", _, "lookup", _, ..] => {
            (Registry::Sumdb, listing(&segments[3..]))
        }
        ["go", "sumdb", _, "tile", ref numbers @ ..] if is_tile(numbers) => {
            (Registry::Sumdb, file(&segments[3..]))
        }
        ["go", _, .., "@latest"] | ["go", _, .., "@v", "list"] => {
            (Registry::Go, listing(&segments[1..]))
        }
        // An `.info` file can change, since its version may be a branch's name.
        ["go", _, .., "@v", name] if ends_with(name, &[".info"]) => {
            (Registry::Go, listing(&segments[1..]))
        }
        ["go", _, .., "@v", name] if ends_with(name, &[".mod", ".zip"]) => {
            (Registry::Go, file(&segments[1..]))
        }
        _ => return None,
    })
}

/// The mirror's plain path for `link`, if the link is where npm's registries usually keep a tarball. A lockfile need
/// not record such a path, and it maps back to the registry's own.
pub fn of_usual_tarball(link: &Url, root: &Url, signer: &Signer) -> Option<String> {
    let is_plain = link.origin() == root.origin() && link.query().is_none();
    let path = format!("/npm/{}", link.path().strip_prefix(root.path()).filter(|_| is_plain)?);
    matches!(parse(&path, signer)?, (_, Wanted::Archive(_))).then_some(path)
}

/// Whether `segment` means the same to every server, and cannot lead upward.
fn is_plain(segment: &str) -> bool {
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
fn is_name(segment: &str) -> bool {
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
