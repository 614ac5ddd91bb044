//! ClawQL's variables and rules, and its original bridge.

use sandbridge_tests::{
    Bridge, Host, Machine, Server, Session, assert_mentions, mock, provided, requests,
};
use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use crate::native;
use crate::selection::{breaking, chosen};

const BACKEND: &str = "CLAWQL_SANDBOX_BACKEND";
const URL: &str = "CLAWQL_SANDBOX_BRIDGE_URL";
const TOKEN: &str = "CLAWQL_CLOUDFLARE_SANDBOX_API_TOKEN";

/// ClawQL's settings for a working bridge, and for images that need no pull.
fn clawql() -> Machine {
    let bridge = Bridge::shared(Server::Serve, &[]);
    Machine::default()
        .env(URL, format!(" {}/ ", bridge.url))
        .env(TOKEN, &bridge.secret)
        .env("CLAWQL_SANDBOX_DOCKER_IMAGE_PYTHON", provided("IMAGE"))
        .env("CLAWQL_SANDBOX_DOCKER_IMAGE_NODE", provided("IMAGE"))
        .env("CLAWQL_SANDBOX_DOCKER_IMAGE_SHELL", provided("SH_IMAGE"))
}

fn shell(code: &str) -> Value {
    json!({"language": "shell", "code": code})
}

#[test]
fn every_name_for_a_backend_works() {
    let machine = clawql();
    assert_eq!(chosen(&machine, &[]), "bridge");
    for (names, backend) in [
        (&["", "bridge", " CloudFlare "][..], "bridge"),
        (&["docker", "container", "OrbStack", "podman", "auto"], "docker"),
    ] {
        for name in names {
            assert_eq!(chosen(&machine.clone().env(BACKEND, name), &[]), backend, "{name}");
        }
    }
    for name in ["seatbelt", "macos-seatbelt"] {
        machine
            .clone()
            .env(BACKEND, name)
            .sh(&[], "true")
            .exited(125, &["requires macOS (darwin)"]);
    }
    for unknown in ["dokcer", "host"] {
        let finished = machine.clone().env(BACKEND, unknown).sh(&["--json"], "true");
        finished.exited(0, &[BACKEND, unknown]);
        assert_eq!(finished.json()["backend"], "bridge");
    }
}

#[test]
fn auto_takes_the_bridge_before_bubblewrap_and_our_own_settings_win() {
    let machine = breaking(clawql().env(BACKEND, "auto"), &["docker", "podman"]);
    assert_eq!(chosen(&machine, &[]), "bridge");
    assert_eq!(chosen(&machine.clone().env(URL, ""), &[]), "bubblewrap");
    assert_eq!(chosen(&machine, &["--backend", "host"]), "host");
    assert_eq!(chosen(&machine.set(&[("backend", "host")]), &[]), "host");
}

#[test]
fn a_missing_or_wrong_setting_is_a_failed_result() {
    for (name, value, start) in [
        (URL, "", format!("{URL} is not set.")),
        (TOKEN, " ", format!("{TOKEN} is not set.")),
        (TOKEN, "wrong", "Unauthorized".into()),
    ] {
        let reply =
            Host::stdio(&clawql().env(name, value), &[]).call("sandbox_exec", shell("true"));
        assert!(reply.not_run(&[]).text("error").starts_with(&start), "{reply}");
        assert_eq!((&reply["backend"], &reply["sandboxId"]), (&json!("bridge"), &Value::Null));
    }
}

#[test]
fn the_tools_are_on_unless_turned_off() {
    for (value, count) in [("", 12), ("1", 12), ("YES", 12), ("0", 0), ("False", 0), ("no", 0)] {
        let host = Host::stdio(&clawql().env("CLAWQL_ENABLE_SANDBOX", value), &[]);
        assert_eq!(host.tools().len(), count, "{value:?}");
    }
}

#[test]
fn the_default_session_mode_and_timeout_are_clawqls() {
    let local = |name: &str, value: &str| Host::stdio(&native().env(name, value), &[]);
    for (mode, sandbox) in [
        ("nonsense", "session-default"),
        ("Persistent", "clawql-persistent"),
        ("ephemeral", "ephemeral-"),
    ] {
        let reply =
            local("CLAWQL_SANDBOX_PERSISTENCE_MODE", mode).call("sandbox_exec", shell("true"));
        assert!(reply.text("sandboxId").starts_with(sandbox), "{reply}");
    }
    local("CLAWQL_SANDBOX_TIMEOUT_MS", "1000ms")
        .call("sandbox_exec", shell("sleep 60"))
        .noticed("timeout", &[]);
    local("CLAWQL_SANDBOX_TIMEOUT_MS", "999").call("sandbox_exec", shell("sleep 1.5")).ok();
    let long = json!({"language": "shell", "code": "sleep 60", "timeoutMs": 200_000});
    local("CLAWQL_SANDBOX_TIMEOUT_MS_MAX", "1000")
        .call("sandbox_exec", long)
        .noticed("timeout", &[]);
}

#[test]
fn each_language_has_its_image_over_one_workspace() {
    let session = Session::on(Host::stdio(&clawql().env(BACKEND, "docker"), &[]));
    session.exec("python", "open('note', 'w').write('shared')").ok();
    let only_sh = "cat note; command -v python3 || echo ' without python'";
    assert_eq!(session.exec("shell", only_sh).ok(), "shared without python\n");
    assert_eq!(
        session.exec("javascript", "console.log(require('fs').readFileSync('note', 'utf8'))").ok(),
        "shared\n"
    );
    assert_eq!(session.export("note").download(), b"shared");
}

#[test]
fn an_image_with_only_sh_needs_no_build_of_ours() {
    let machine = clawql().env(BACKEND, "docker").unset("image");
    let finished = machine.sh(&[], "echo ran");
    assert_eq!((finished.ok(), &*finished.stderr), ("ran\n", ""));
}

#[test]
fn a_runtime_that_the_image_lacks_is_a_clear_error() {
    let machine = clawql()
        .env(BACKEND, "docker")
        .env("CLAWQL_SANDBOX_DOCKER_IMAGE_PYTHON", provided("SH_IMAGE"));
    Session::on(Host::stdio(&machine, &[])).exec("python", "1").not_run(&["python3"]);
}

#[test]
fn the_engine_its_network_and_extra_flags_are_settings() {
    let machine = clawql().env(BACKEND, "docker");
    let log = machine.path("engine.log");
    let engine = machine.script("engine", &format!(r#"echo "$@" >> {log}; exec docker "$@""#));
    let machine = machine
        .env("CLAWQL_SANDBOX_DOCKER_BIN", engine)
        .env("CLAWQL_SANDBOX_DOCKER_NETWORK", "bridge")
        .env("CLAWQL_SANDBOX_DOCKER_RUN_EXTRA", " --hostname  extra ");
    let facts = shell("cat /proc/sys/kernel/hostname; test -e /sys/class/net/eth0");
    assert_eq!(Host::stdio(&machine, &[]).call("sandbox_exec", facts).ok(), "extra\n");
    assert_mentions(&machine.read("engine.log").unwrap(), &[&provided("SH_IMAGE")]);

    let host = Host::stdio(&machine.env("CLAWQL_SANDBOX_DOCKER_BIN", "no-such-engine"), &[]);
    let reply = host.call("sandbox_exec", shell("true"));
    assert!(reply.not_run(&[]).text("error").starts_with("no-such-engine not found"), "{reply}");
}

#[test]
fn the_shim_works_against_an_original_bridge() {
    let original = mock(|request: &Request| {
        match request.url.path() {
        "/pre/exec" => ResponseTemplate::new(200).set_body_json(
            json!({"stdout": "out", "stderr": "err", "exitCode": 2, "success": false, "sandboxId": "session-s"}),
        ),
        _ => ResponseTemplate::new(404).set_body_string("Not found"),
    }
    });
    let machine = clawql().env(URL, format!("{}/pre", original.uri())).env(TOKEN, "t0ken");
    let host = Host::stdio(&machine.env("CLAWQL_CLOUDFLARE_ACCOUNT_ID", "account"), &[]);
    let reply =
        host.call("sandbox_exec", json!({"language": "shell", "code": "x", "sessionId": "s"}));
    let expected = json!({"stdout": "out", "stderr": "err", "exitCode": 2, "success": false, "sandboxId": "session-s", "backend": "bridge"});
    assert_eq!(reply.object, expected);

    let sent =
        requests(&original).into_iter().find(|request| request.url.path() == "/pre/exec").unwrap();
    assert_eq!(
        [&sent.headers["authorization"], &sent.headers["cf-account-id"]],
        ["Bearer t0ken", "account"]
    );
    let body = json!({"code": "x", "language": "shell", "sessionId": "s", "persistenceMode": "session", "timeoutMs": 120_000});
    assert_eq!(sent.body_json::<Value>().unwrap(), body);
    host.call("execute_python", json!({"code": "1"})).refused(&["sandbox_exec"]);
}
