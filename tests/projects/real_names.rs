//! The limits of the mirror under a registry's real name.

use sandbridge_tests::{Registries, mock, plugin_flags, requests, unique};
use wiremock::{Request, ResponseTemplate};

use crate::{SECRET, session, user};

#[test]
fn names_that_only_the_second_index_has_are_no_misses() {
    let private = mock(|request: &Request| {
        let link = format!(
            "<a href='{}/files/ours-1.0.0-py3-none-any.whl'>ours</a>",
            Registries::public().uri()
        );
        ResponseTemplate::new(if request.url.path() == "/ours/" { 200 } else { 404 })
            .set_body_raw(link, "text/html")
    });
    let machine = user();
    let indexes = format!(
        "[[index]]\nurl = '{}'\n[[index]]\nurl = '{}/pip/simple/'\ndefault = true\n",
        private.uri(),
        Registries::public().uri()
    );
    machine.write("home/.config/uv/uv.toml", indexes);
    let names: Vec<_> =
        (0..70).map(|number| format!("theirs{number}")).chain(["ours".into()]).collect();
    machine.write(
        "work/pyproject.toml",
        format!("[project]\nname = 'app'\nversion = '1'\ndependencies = {names:?}"),
    );
    session(&machine, &plugin_flags()).sh("uv lock").quiet().ok();
    session(&machine, &plugin_flags())
        .sh("uv sync --frozen && uv run python -c 'import ours, theirs69'")
        .ok();
}

#[test]
fn hanging_up_and_escaping_send_no_more_than_the_budget() {
    let slow = mock(ResponseTemplate::new(404).set_delay(std::time::Duration::from_secs(5)));
    let session = session(&user(), &["--project", "--npm-registry", &slow.uri()]);
    let flood =
        format!("for n in $(seq 70); do curl -s -m 0.1 -A npm/10 {}/%61bsent$n; done", slow.uri());
    session.sh(&flood).noticed("blocked", &["50 names"]);
    let asked = requests(&slow);
    assert!(
        (1..55).contains(&asked.len())
            && asked.iter().all(|it| it.url.path().starts_with("/absent"))
    );
}

#[test]
fn a_page_shows_no_token_and_outside_a_project_is_not_served() {
    let registry = mock(|request: &Request| {
        let link = format!(
            "https://files.test/a.tgz?token={}",
            request.headers["authorization"].to_str().unwrap()
        );
        ResponseTemplate::new(200).set_body_json(serde_json::json!({"dist": {"tarball": link}}))
    });
    let address = format!("http://:{SECRET}@{}/", registry.address());
    let machine = user().set(&[("npm-registry", &address)]);
    let get = format!("curl -fsS --noproxy '' -A npm/10 {}/{}", registry.uri(), unique());
    let page = session(&machine, &plugin_flags()).sh(&get);
    assert!(page.ok().contains("files.test") && !page.ok().contains(SECRET), "{page}");
    session(&machine, &[]).sh(&get).failed(&[]);
    assert_eq!(requests(&registry).len(), 1);
}
