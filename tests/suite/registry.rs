//! The mirror is the one way out of a sandbox, and it lets only package downloads through.

use sandbridge_tests::{
    Package, REGISTRY_SECRET, Registries, Session, assert_mentions, mock, requests, target, unique,
};
use wiremock::ResponseTemplate;

use crate::mirrored;

/// Python that sends the mirror one request, spelled exactly so, and prints the status.
/// `npm` is the mirror's npm registry, as the file that [`mirror_session`] leaves gives it.
fn ask(method: &str, path: &str) -> String {
    format!(
        "import http.client, urllib.parse
npm = urllib.parse.urlsplit(open('npm').read().strip().rstrip('/'))
mirror = http.client.HTTPConnection(npm.netloc, timeout=20)
mirror.request('{method}', f'{path}')
print(mirror.getresponse().status)"
    )
}

fn mirror_session() -> Session {
    let session = Session::with(&mirrored());
    session
        .sh(r#"printf %s "${npm_config_registry:-$NPM_CONFIG_REGISTRY}" > npm; test -s npm"#)
        .ok();
    session
}

#[test]
fn only_reads_of_package_paths_get_through() {
    let session = mirror_session();
    let name = unique();
    let elsewhere = mock(ResponseTemplate::new(200));
    for method in ["GET", "HEAD"] {
        assert_eq!(session.code("python", &ask(method, "{npm.path}/tiny")).quiet().ok(), "200\n");
    }
    assert_eq!(session.code("python", &ask("GET", "{npm.path}/absent")).quiet().ok(), "404\n");
    for (method, path) in [
        ("PUT", format!("{{npm.path}}/{name}")),
        ("POST", format!("{{npm.path}}/{name}")),
        ("GET", format!("{{npm.path}}/../{name}")),
        ("GET", format!("{{npm.path}}/%2e%2e/{name}")),
        ("GET", format!("{{npm.path}}/{}/{name}", elsewhere.uri())),
    ] {
        let reply = session.code("python", &ask(method, &path));
        assert!(reply.noticed("blocked", &[]).ok().starts_with('4'), "{method} {path}: {reply}");
    }
    let as_a_proxy = ask("GET", &format!("{}/{name}", elsewhere.uri()));
    assert_ne!(session.code("python", &as_a_proxy).ok(), "200\n");
    assert!(Registries::shared().requests_for(&name).is_empty() && requests(&elsewhere).is_empty());
}

/// Python that asks the mirror for each of `paths`, and gives the set of statuses.
fn statuses(paths: &str) -> String {
    format!(
        "import os, urllib.request as web, urllib.error
def status(path, **headers):
    try: return web.urlopen(web.Request(os.environ['GOPROXY'][:-3] + path, headers=headers)).status
    except urllib.error.HTTPError as refusal: return refusal.code
sorted({{{paths}}})"
    )
}

#[test]
fn a_name_reaches_no_host_of_the_codes_choosing_and_no_header_carries_its_text() {
    let session = mirror_session();
    let data = unique();
    for path in ["/go/drop.test/DATA/@v/list", "/go/sumdb/sum.test/lookup/drop.test/DATA@v1.0.0"] {
        let reply = session.py(&statuses(&format!("status('{}')", path.replace("DATA", &data))));
        assert_eq!(reply.noticed("blocked", &[]).value(), Some("[403]"));
    }
    session
        .sh(&format!("go list -m drop.test/{data}@latest"))
        .noticed("blocked", &["--allow-host drop.test"]);
    assert!(Registries::shared().requests_for(&data).is_empty());

    let asking = format!(
        "status('/go/example.test/{data}/@v/list', accept='text/html, SECRET', range='bytes=SECRET')"
    );
    assert_eq!(session.py(&statuses(&asking)).quiet().value(), Some("[200]"));
    let [request] = &Registries::shared().requests_for(&data)[..] else {
        panic!("not one request")
    };
    assert!(!format!("{:?}", request.headers).contains("SECRET"), "{:?}", request.headers);
}

#[test]
fn a_name_that_no_registry_has_spends_a_small_budget() {
    let session = mirror_session();
    let data = unique();
    let flood = format!(
        "status(f'/{{kind}}/absent{data}{{n}}') for n in range(60) for kind in ('npm', 'pip')"
    );
    let reply = session.py(&statuses(&flood));
    assert_eq!(
        reply.noticed("blocked", &["50 names", "--allow-network"]).value(),
        Some("[403, 404]")
    );
    assert!((50..55).contains(&Registries::shared().requests_for(&data).len()));
    assert_eq!(
        session.neighbour().py(&statuses("status('/npm/tiny')")).quiet().value(),
        Some("[200]")
    );
}

#[test]
fn a_rewritten_link_takes_ranges_and_cannot_be_altered() {
    let session = mirror_session();
    let name = unique();
    let other = unique();
    let fetch = format!(
        "import urllib.request as web
about = json.load(web.urlopen(open('npm').read().rstrip('/') + '/{name}'))
link = about['versions']['1.0.0']['dist']['tarball']
part = web.urlopen(web.Request(link, headers={{'Range': 'bytes=0-1'}}))
part.status, part.read().hex()"
    );
    assert_eq!(session.py(&fetch).quiet().value(), Some("(206, '1f8b')"));
    session.py(&format!("web.urlopen(link.replace('{name}', '{other}')).close()"));
    assert!(Registries::shared().requests_for(&other).is_empty());
}

#[test]
fn a_page_comes_compressed_and_one_version_has_a_page_of_its_own() {
    let session = mirror_session();
    let name = unique();
    Registries::shared().shelf.publish(Package::new(&name, "1.0.0"));
    let fetch = format!(
        "import urllib.request as web
about = json.load(web.urlopen(open('npm').read().rstrip('/') + '/{name}/1.0.0'))
web.urlopen(about['dist']['tarball']).read(2).hex()"
    );
    assert_eq!(session.py(&fetch).quiet().value(), Some("'1f8b'"));
    let requests = Registries::shared().requests_for(&name);
    let encodings: Vec<_> =
        requests.iter().map(|request| &request.headers["accept-encoding"]).collect();
    assert_eq!(encodings, ["gzip", "identity"]);
}

#[test]
fn the_registries_credentials_stay_on_the_host() {
    let session = mirror_session();
    let settings =
        session.sh("env; pip config list; npm config list; pip download --no-deps -vv tiny 2>&1");
    assert!(!settings.ok().contains(REGISTRY_SECRET));
}

#[test]
fn clawqls_tool_never_carries_the_mirror() {
    let session = mirror_session();
    let name = unique();
    let code = ask("GET", &format!("{{npm.path}}/{name}"));
    let reply = session.exec("python", &code);
    assert!(
        reply["stdout"] != "200\n" && Registries::shared().requests_for(&name).is_empty(),
        "{reply}"
    );
    assert_eq!(session.code("python", &code).ok(), "200\n");
}

#[test]
fn the_descriptions_say_that_there_is_no_other_network() {
    let truth = if target().is_confined() { "network" } else { "isolation" };
    assert_mentions(&Session::start().host.instructions(), &[truth]);
}
