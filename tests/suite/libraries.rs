//! Installing packages, from the tests' own registries.

use sandbridge_tests::{REGISTRY_SECRET, Registries, Reply, Session, eventually, requests, unique};
use serde_json::{Value, json};

use crate::{SMALL, brief, mirrored};

/// Arguments of `execute_code` that install the Python package `name` and print its name.
fn importing(name: &str) -> Value {
    json!({"language": "python", "code": format!("import {name}; print({name}.NAME)"), "libraries": [name]})
}

fn install(session: &Session, name: &str) -> Reply {
    session.call("execute_code", importing(name))
}

#[test]
fn a_library_is_installed_once_and_for_its_session_only() {
    let session = Session::with(&mirrored());
    let (neighbour, name) = (session.neighbour(), unique());
    for (language, code) in [
        ("python", format!("import {name}; print({name}.NAME)")),
        (
            "javascript",
            format!("import it from '{name}'; console.log(require('{name}').NAME && it.NAME)"),
        ),
    ] {
        let arguments = json!({"language": language, "code": code, "libraries": [name]});
        assert_eq!(session.call("execute_code", arguments.clone()).quiet().ok().trim(), name);
        let fetches = Registries::shared().requests_for(&name).len();
        assert_eq!(session.call("execute_code", arguments).ok().trim(), name);
        assert_eq!(
            Registries::shared().requests_for(&name).len(),
            fetches,
            "{language} fetched again"
        );
        assert_eq!(session.code(language, &code).ok().trim(), name);
        neighbour.code(language, &code).failed(&[&name]);
    }
    assert_eq!(session.sh("ls -A").ok(), "");
}

#[test]
fn a_live_interpreter_gains_a_library_and_keeps_its_state() {
    let session = Session::with(&mirrored());
    session.py("keep=1; import tiny").failed(&["ModuleNotFoundError"]);
    let cell = json!({"code": "import tiny; print(keep)", "libraries": ["tiny>=1.0"]});
    assert_eq!(session.call("execute_python", cell).ok(), "1\n");

    session.js("var keep = 1; require('tiny')").failed(&["tiny"]);
    let cell = json!({"code": "console.log(require('tiny').NAME, (await import('tiny')).NAME, keep)", "libraries": ["tiny@^1.0"]});
    assert_eq!(session.call("execute_javascript", cell).ok(), "tiny tiny 1\n");
    assert_eq!(session.sh("ls -A").ok(), "");
}

#[test]
fn installers_work_as_plain_commands() {
    let session = Session::with(&mirrored());
    for (installer, language, code) in [
        ("pip install", "python", "import LIBRARY; print(LIBRARY.NAME)"),
        ("uv pip install", "python", "import LIBRARY; print(LIBRARY.NAME)"),
        ("npm install", "javascript", "console.log(require('LIBRARY').NAME)"),
    ] {
        let name = unique();
        session
            .call(
                "execute_command",
                json!({"command": format!("{installer} {name}"), "timeout": 120}),
            )
            .quiet()
            .ok();
        assert_eq!(session.code(language, &code.replace("LIBRARY", &name)).ok().trim(), name);
    }
    assert_eq!(session.sh("ls -A").ok(), "", "packages and caches stay out of the user's files");
}

#[test]
fn a_go_module_is_checked_against_the_checksum_database_and_installed() {
    let (session, name) = (Session::with(&mirrored()), unique());
    let module = format!("example.test/{name}");
    let code = format!(
        "package main\nimport (\"os\"; it \"{module}\")\nfunc main() {{ os.Stdout.WriteString(it.NAME) }}"
    );
    let arguments = json!({"language": "go", "code": code, "libraries": [module], "timeout": 120});
    // Our database knows no module, so this one must be exempted, as any private module is.
    session.call("execute_code", arguments.clone()).refused(&[&module]);
    assert!(
        !Registries::shared().requests_for(&format!("/sumdb/lookup/{module}@v1.0.0")).is_empty()
    );
    session.sh("go env -w GONOSUMDB=example.test").ok();
    assert_eq!(session.call("execute_code", arguments).ok(), name);
    assert_eq!(session.sh("ls -A").ok(), "");
}

#[test]
fn relative_links_and_redirects_are_followed_and_credentials_are_not() {
    let session = Session::with(&mirrored());
    for name in ["beside", "moved", "plain"] {
        assert_eq!(install(&session, name).quiet().ok().trim(), name);
    }
    let downloads = requests(&Registries::shared().files);
    assert!(downloads.iter().any(|request| request.url.path().starts_with("/moved")));
    assert!(downloads.iter().all(|request| !request.headers.contains_key("authorization")));
}

#[test]
fn a_failed_install_gives_its_reason_and_runs_nothing() {
    let session = Session::with(&mirrored());
    for (language, code, name) in [
        ("python", "open('ran', 'w')", "absent"),
        ("python", "open('ran', 'w')", "broken"),
        ("javascript", "require('fs').writeFileSync('ran', '')", "absent"),
    ] {
        let reply = session
            .call("execute_code", json!({"language": language, "code": code, "libraries": [name]}));
        assert!(!reply.refused(&[name]).to_string().contains(REGISTRY_SECRET));
    }
    assert_eq!(session.sh("ls -A").ok(), "");
}

#[test]
fn a_name_is_never_an_option_or_a_command() {
    let session = Session::with(&mirrored());
    for language in ["python", "javascript"] {
        for name in ["--help", "--version", "absent; touch ran", "absent$(touch ran)"] {
            session
                .call(
                    "execute_code",
                    json!({"language": language, "code": "0", "libraries": [name]}),
                )
                .refused(&[]);
        }
    }
    assert_eq!(session.sh("ls -A").ok(), "");
}

#[test]
fn a_retry_joins_the_install_that_its_host_gave_up_on() {
    let (session, name) = (Session::with(&mirrored()), format!("slow{}", unique()));
    let downloads = || {
        let requests = Registries::shared().requests_for(&format!("{name}-1.0.0"));
        requests
            .iter()
            .filter(|request| request.method == "GET" && !request.headers.contains_key("range"))
            .count()
    };
    let first = session.begin("execute_code", importing(&name)).showing(&name);
    eventually("the download has begun", || downloads() == 1);
    first.cancel();
    let mut retry = importing(&name);
    retry["timeout"] = json!(4); // Less than the download takes: it is for the code alone.
    assert_eq!(session.call("execute_code", retry).ok().trim(), name);
    assert_eq!(downloads(), 1);
}

#[test]
fn installing_has_a_deadline_of_its_own() {
    let session = Session::with(&brief());
    install(&session, "stalled").refused(&["install-timeout"]);
    session.assert_alive();
}

#[test]
fn packages_can_be_turned_off() {
    install(&Session::with(SMALL), "six").refused(&["no-packages"]);
}
