//! Installing packages, from the tests' own registries.

use sandbridge_tests::{
    Package, REGISTRY_SECRET, Registries, Reply, Session, eventually, requests, unique,
};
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
    let neighbour = session.neighbour();
    let name = unique();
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
    session
        .py("keep=1; import tiny")
        .failed(&["ModuleNotFoundError"])
        .noticed("hint", &["`libraries`"]);
    let cell = json!({"code": "import tiny; print(keep)", "libraries": ["tiny>=1.0"]});
    assert_eq!(session.call("execute_python", cell).ok(), "1\n");

    session.js("var keep = 1; require('tiny')").failed(&["tiny"]).noticed("hint", &["`libraries`"]);
    session.js("await import('tiny')").failed(&["tiny"]).noticed("hint", &["`libraries`"]);
    session.js("require('./tiny')").failed(&["tiny"]).quiet();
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
    let session = Session::with(&mirrored());
    let name = unique();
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
fn a_download_that_fails_is_not_taken_for_a_missing_package() {
    let session = Session::with(&mirrored());
    for (language, name, cause) in [
        ("python", "forbidden", "403 Forbidden: it refused the user's credentials"),
        ("python", "broken", "500 Internal Server Error"),
        ("javascript", "forbidden", "403 Forbidden"),
        ("go", "example.test/absent", "not found: withdrawn"),
    ] {
        let reply = session
            .call("execute_code", json!({"language": language, "code": "0", "libraries": [name]}));
        let error = reply.refused(&[cause]).text("error");
        assert!(!error.contains("not found in") && !error.contains("No matching"), "{error}");
    }
    session.sh("pip install forbidden").failed(&[]).noticed("hint", &["403"]);
}

#[test]
fn a_library_can_be_upgraded_and_removed_and_what_is_there_is_kept() {
    let session = Session::with(&mirrored());
    let [first, second, user, space] = [(); 4].map(|()| unique());
    let shelf = &Registries::shared().shelf;
    for (name, version) in [(&first, "1.0"), (&first, "2.0"), (&first, "3.0"), (&second, "1.0")] {
        let package = Package::new(name, version)
            .with(&format!("{name}/v{}/__init__.py", &version[..1]), "")
            .with(&format!("{space}/{name}/__init__.py"), &format!("def main(): print({version})"))
            .with(
                "INFO/entry_points.txt",
                &format!("[console_scripts]\n{name} = {space}.{name}:main"),
            );
        shelf.publish(package);
    }
    shelf.publish(Package::new(&user, "1.0").needing(&first));
    let install = |libraries: &[&str]| {
        session
            .call("execute_code", json!({"language": "python", "code": "", "libraries": libraries}))
            .quiet()
            .ok();
    };
    let versions = format!(
        "{first}; python3 -c 'import {first} as it, pkgutil; print(*(m.name for m in pkgutil.iter_modules(it.__path__)))'"
    );
    install(&[&format!("{first}==1.0"), &second]);
    install(&[&user]);
    assert_eq!(session.sh(&versions).ok(), "1.0\nv1\n");
    install(&[&format!("{first}==2.0")]);
    assert_eq!(session.sh(&versions).ok(), "2.0\nv2\n");
    for (installer, yes) in [("pip", "-y"), ("uv pip", "")] {
        session.sh(&format!("{installer} install --upgrade {first}")).ok();
        assert_eq!(session.sh(&versions).ok(), "3.0\nv3\n", "{installer}");
        install(&[&format!("{first}==2.0")]);
        session.sh(&format!("{installer} uninstall {yes} {first}")).ok();
        session.code("python", &format!("import {first}")).failed(&["ModuleNotFoundError"]);
        assert_eq!(
            session.sh(&format!("! command -v {first} && {second}")).ok(),
            "1.0\n",
            "{installer}"
        );
        install(&[&format!("{first}==2.0")]);
    }
}

#[test]
fn a_session_cannot_change_what_another_imports() {
    let session = Session::with(&mirrored());
    let name = unique();
    let spoil = format!(
        r#"for file in $(find -L "$VIRTUAL_ENV" "$NODE_PATH" /sandbox/python-layers "$WORKSPACE/../layers" -path '*{name}*' -type f); do
            real=$(realpath "$file"); chmod u+w "$real"; ln "$real" "$TMPDIR/link" && echo 'NAME = 0' > "$TMPDIR/link"
            rm -f "$TMPDIR/link"; echo 'NAME = 0' > "$real"; rm -f "$file"; echo 'NAME = 0' > "$file"
        done; true"#
    );
    let before = session.neighbour();
    let after = session.neighbour();
    let calls = [
        importing(&name),
        json!({"language": "javascript", "code": format!("console.log(require('{name}').NAME)"), "libraries": [name]}),
    ];
    let names = |session: &Session| {
        calls.clone().map(|call| session.call("execute_code", call).text("stdout").trim() == name)
    };
    assert_eq!([names(&session), names(&before)], [[true; 2]; 2]);
    session.sh(&spoil).ok();
    assert_eq!(
        [names(&session), names(&before), names(&after)],
        [[false; 2], [true; 2], [true; 2]]
    );
}

#[test]
fn install_scripts_run_in_each_session_and_only_there() {
    let session = Session::with(&mirrored());
    let name = unique();
    Registries::shared()
        .shelf
        .publish(Package::new(&name, "1.0.0").running("echo ran >> $WORKSPACE/log"));
    for session in [&session, &session.neighbour()] {
        for language in ["python", "javascript"] {
            session
                .call(
                    "execute_code",
                    json!({"language": language, "code": "0", "libraries": [name]}),
                )
                .quiet()
                .ok();
            assert_eq!(session.sh("uniq log; rm log").ok(), "ran\n", "{language}");
        }
    }
}

#[test]
fn the_newest_version_is_taken_though_only_an_older_one_has_a_wheel() {
    let session = Session::with(&mirrored());
    let name = unique();
    Registries::shared().shelf.publish(Package::new(&name, "1.0"));
    Registries::shared().shelf.publish(Package::new(&name, "2.0").running("true"));
    let cell = json!({"code": format!("import {name}; {name}.VERSION"), "libraries": [name]});
    assert_eq!(session.call("execute_python", cell).quiet().value(), Some("'2.0'"));
}

#[test]
fn a_failed_script_fails_an_install_unless_its_package_is_optional() {
    let session = Session::with(&mirrored());
    let [name, faulty] = [(); 2].map(|()| unique());
    Registries::shared().shelf.publish(Package::new(&name, "1.0.0").liking(&faulty));
    Registries::shared().shelf.publish(Package::new(&faulty, "1.0.0").running("exit 3"));
    let require = |name: &str| {
        let cell = json!({"code": format!("require('{name}').VERSION"), "libraries": [name]});
        session.call("execute_javascript", cell)
    };
    require(&faulty).refused(&["exit 3"]);
    assert_eq!(require(&name).value(), Some("'1.0.0'"));
}

#[test]
fn a_native_addon_is_built_against_nodes_own_headers() {
    let session = Session::with(&mirrored());
    let name = unique();
    let addon = Package::new(&name, "1.0.0")
        .running("node-gyp rebuild")
        .with("binding.gyp", r#"{"targets": [{"target_name": "addon", "sources": ["addon.c"]}]}"#)
        .with("addon.c", "#include <node_api.h>\nNAPI_MODULE_INIT() { napi_create_int32(env, 42, &exports); return exports; }");
    Registries::shared().shelf.publish(addon);
    let cell =
        json!({"code": format!("require('{name}/build/Release/addon.node')"), "libraries": [name]});
    assert_eq!(session.call("execute_javascript", cell).value(), Some("42"));
}

#[test]
fn what_the_mirror_cannot_serve_gets_a_notice_that_names_the_flag() {
    let session = Session::with(&mirrored());
    let git = "git+https://forge.test/absent.git";
    install(&session, git).refused(&[]).noticed("blocked", &["--allow-host forge.test"]);
    session.write("app/requirements.txt", &format!("absent @ {git}\n"));
    session
        .sh("cd app && pip install -r requirements.txt")
        .failed(&[])
        .noticed("blocked", &["--allow-host forge.test"]);

    session.write(
        "web/package.json",
        &json!({"repository": git, "dependencies": {"tiny": "*"}}).to_string(),
    );
    session.sh("cd web && npm install").quiet().ok();
    session.write("web/.npmrc", "@team:registry=https://team.test/\n");
    session.sh("cd web && npm install").noticed("hint", &["--npm-registry"]).ok();
    session
        .sh("cd web && npm install @team/one")
        .failed(&[])
        .noticed("blocked", &["--allow-host team.test"]);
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
    let session = Session::with(&mirrored());
    let name = format!("slow{}", unique());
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
