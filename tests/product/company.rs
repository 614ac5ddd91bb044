//! Whatever the user's own pip, uv, npm and go are set up to install, a sandbox installs.

use sandbridge_tests::{
    Depot, Host, Machine, NATIVE, Package, Process, REGISTRY_SECRET, Registries, Session, requests,
};
use serde_json::json;

use crate::cache::version_of;

/// For `me` and `secret`.
const BASIC: &str = "Basic bWU6c2VjcmV0";

fn employee() -> Machine {
    let machine = Machine::on(NATIVE.name());
    let machine = ["PIP_INDEX_URL", "NPM_CONFIG_REGISTRY", "GOPROXY"]
        .into_iter()
        .fold(machine, Machine::without);
    machine.clone().env("HOME", machine.directory("home"))
}

fn one(name: &str, version: &str) -> Package {
    Package::new(name, version)
}

fn has_had_credentials(depot: &Depot) -> bool {
    requests(&depot.server).iter().any(|request| request.headers.contains_key("authorization"))
}

fn gateway(machine: &Machine, kind: &str, depot: &Depot) -> (Process, String) {
    let mut command = machine.program("python3");
    command.args([
        "-c",
        include_str!("gateway.py"),
        kind,
        &depot.server.address().port().to_string(),
    ]);
    let mut process = Process::logged(command.args(["server.pem", "authority.crt"]));
    let port = process.announced("listening on ");
    (process, port)
}

#[test]
fn pip_takes_the_best_version_from_all_its_indexes_and_its_folders() {
    let public = Depot::start(None, [one("both", "1.0"), one("open", "1.0"), one("newer", "2.0")]);
    let private =
        Depot::start(Some(BASIC), [one("both", "2.0").needing("open"), one("newer", "1.0")]);
    let machine = employee();
    let (wheel, bytes) = one("built", "1.0").for_python();
    machine.write(&format!("home/my wheels/{wheel}"), bytes);
    let folder = format!("file://{}", machine.path("home/my%20wheels"));
    let settings = format!(
        "\u{feff}[global]\r\nindex-url = {}\r\nextra-index-url =\r\n  {}\r\n[install]\r\nfind-links: {folder}\r\n",
        public.pip(),
        private.pip()
    );
    machine.write("home/.config/pip/pip.conf", settings);
    version_of(&machine, "python", "unknown").failed(&["401", "sent no credentials"]);
    machine.write("home/.netrc", "machine elsewhere.test login me password other\n");
    let machine = machine.env("PIP_EXTRA_INDEX_URL", private.pip().replace("//", "//me:secret@"));
    for (name, version) in [("both", "2.0"), ("newer", "2.0"), ("built", "1.0")] {
        assert_eq!(version_of(&machine, "python", name).ok(), version, "{name}");
    }
    let in_shell =
        machine.sh(&[], "pip install -q both built && pip freeze --local; ! env | grep secret");
    assert_eq!(in_shell.ok(), "both==2.0\nbuilt==1.0\nopen==1.0\n");
    assert!(!has_had_credentials(&public));
}

#[test]
fn uv_takes_a_package_from_the_first_index_that_has_it() {
    let public = Depot::start(None, [one("ours", "9.0"), one("open", "1.0")]);
    let private = Depot::start(Some(BASIC), [one("ours", "1.0").needing("open")]);
    let machine = employee()
        .env("UV_INDEX_MY_TEAM_USERNAME", "me")
        .env("UV_INDEX_MY_TEAM_PASSWORD", "secret");
    let indexes = format!(
        "[[index]]\nurl = '{}'\ndefault = true\n[[index]]\nname = 'my-team'\nurl = '{}'\n",
        public.pip(),
        private.pip()
    );
    machine.write("home/.config/uv/uv.toml", indexes);
    assert_eq!(version_of(&machine, "python", "ours").ok(), "1.0");
    assert_eq!(
        machine.sh(&[], "uv pip install -q ours && uv pip freeze -q").ok(),
        "open==1.0\nours==1.0\n"
    );

    let fresh = machine.clone().set(&[("no-cache", "1")]);
    assert_eq!(
        version_of(&fresh.clone().env("UV_INDEX_STRATEGY", "unsafe-best-match"), "python", "ours")
            .ok(),
        "9.0"
    );
    let asked = public.asked_for("ours");
    private.go_down();
    version_of(&fresh, "python", "ours").failed(&["503"]);
    assert_eq!((public.asked_for("ours"), has_had_credentials(&public)), (asked, false));
}

#[test]
fn with_no_index_uv_has_only_its_folders() {
    let index = Depot::start(None, [one("built", "2.0")]);
    let (wheel, bytes) = one("built", "1.0").for_python();
    let with_folder = || {
        let machine = employee();
        machine.write(&format!("home/wheels/{wheel}"), &bytes);
        machine.clone().env("UV_FIND_LINKS", machine.path("home/wheels"))
    };
    assert_eq!(version_of(&with_folder().env("PIP_NO_INDEX", "1"), "python", "built").ok(), "1.0");

    let machine = with_folder();
    let named = format!("index-url = '{}'\n", index.pip());
    machine.write("home/.config/uv/uv.toml", format!("no-index = true\n{named}"));
    let by_uv = machine.outside("echo built | uv pip compile -q --no-header --no-annotate -");
    assert_eq!(by_uv.ok(), "built==1.0\n");
    assert_eq!(version_of(&machine, "python", "built").ok(), "1.0");
    assert!(requests(&index.server).is_empty());
    machine.write("home/.config/uv/uv.toml", named);
    assert_eq!(version_of(&machine, "python", "built").ok(), "2.0");
}

#[test]
fn a_limit_on_new_releases_holds_even_if_a_later_version_is_cached() {
    let depot = Depot::start(None, [one("tool", "1.0.0"), one("tool", "2.0.0")]);
    let machine = employee().set(&[("pip-index", &depot.pip()), ("npm-registry", &depot.npm())]);
    for (language, file, limit) in [
        ("python", ".config/uv/uv.toml", "exclude-newer = '2011-06-01'"),
        ("javascript", ".npmrc", "before=2011-06-01"),
    ] {
        assert_eq!(version_of(&machine, language, "tool").ok(), "2.0.0");
        machine.write(&format!("home/{file}"), limit);
        assert_eq!(version_of(&machine, language, "tool").ok(), "1.0.0");
    }
    assert_eq!(machine.sh(&[], "uv pip install -q tool && uv pip freeze -q").ok(), "tool==1.0.0\n");
    let building_its_own = machine.set(&[("project", "true"), ("no-cache", "true")]);
    for language in ["python", "javascript"] {
        assert_eq!(version_of(&building_its_own, language, "tool").ok(), "1.0.0");
    }
}

#[test]
fn a_fault_in_the_settings_is_named_and_no_other_registry_stands_in() {
    let public = Depot::start(None, [one("ours", "9.0.0")]);
    let machine = employee()
        .env("PIP_EXTRA_INDEX_URL", public.pip())
        .env("NPM_CONFIG_REGISTRY", public.npm());
    let index = |address: &str| format!("[global]\nindex-url = {address}\n");
    machine.write("home/.pip/pip.conf", index(&public.pip()));
    for (language, file, text, cause) in [
        ("javascript", ".npmrc", "@team:registry=team.test".to_owned(), "@team:registry"),
        ("python", ".config/uv/uv.toml", "[[index]".to_owned(), "not valid TOML"),
        ("python", ".config/pip/pip.conf", "index-url = none".to_owned(), "the form that pip"),
        ("python", ".config/pip/pip.conf", index(&format!("{} # ours", public.pip())), "index-url"),
    ] {
        let file = machine.write(&format!("home/{file}"), text);
        version_of(&machine, language, "ours").failed(&[cause]);
        std::fs::remove_file(file).unwrap();
        assert_eq!(version_of(&machine, language, "ours").ok(), "9.0.0");
    }
}

#[test]
fn npm_has_its_scopes_and_each_token_goes_to_its_own_registry() {
    let public = Depot::start(None, [one("open", "1.0.0"), one("@team/ours", "9.0.0")]);
    let team = Depot::start(
        Some("Bearer secret"),
        [one("@team/ours", "1.0.0").needing("open").needing("@old/ours")],
    );
    let old = Depot::start(Some(BASIC), [one("@old/ours", "1.0.0")]);
    let machine = employee().env("TEAM_TOKEN", "secret");
    let settings = format!(
        "registry={}\n@team:registry={}\n@old:registry={}\n//{}/npm/:_authToken=${{TEAM_TOKEN}}\n//{}/:_auth=\"bWU6c2VjcmV0\"\n",
        public.npm(),
        team.npm(),
        old.npm(),
        team.server.address(),
        old.server.address()
    );
    machine.write("home/.npmrc", settings);
    assert_eq!(version_of(&machine, "javascript", "@team/ours").ok(), "1.0.0");
    let in_shell = machine.sh(&[], "npm install @team/ours && ! { env; npm config list; cat $NODE_PATH/../*.json; } | grep secret");
    in_shell.ok();
    assert_eq!((public.asked_for("ours"), has_had_credentials(&public)), (0, false));
}

#[test]
fn go_tries_its_proxies_in_turn_and_tells_none_of_a_private_module() {
    let empty = Depot::start(None, []);
    let machine = employee();
    let proxies =
        format!("GOPROXY={},{}/go,direct\n", empty.server.uri(), Registries::shared().index.uri());
    machine.write(
        "home/.config/go/env",
        proxies + "GOPRIVATE=example.test\nGONOPROXY=example.test/hidden\n",
    );
    machine.write(
        "home/.netrc",
        format!("machine 127.0.0.1\n  login team\n  password {REGISTRY_SECRET}\n"),
    );
    let get =
        |name| machine.sh(&[], &format!("go mod init mine && go get example.test/{name}@v1.0.0"));
    get("shown").ok();
    get("hidden").failed(&["GONOPROXY", "--allow-network"]);
    assert_eq!((empty.asked_for("shown") > 0, empty.asked_for("hidden")), (true, 0));
}

#[test]
fn the_users_authority_certificate_and_proxy_are_used() {
    let depot = Depot::start(None, [one("ours", "1.0.0")]);
    let machine = employee();
    machine.make_certificates();
    let (_tls, secure) = gateway(&machine, "tls", &depot);
    let (_proxy, proxy) = gateway(&machine, "proxy", &depot);
    let work = machine.path("work");
    let machine = machine.set(&[("no-cache", "1")]);
    let try_with = |origin: &str, pip: &str, npm: &str| {
        machine.write(
            "home/.pip/pip.conf",
            format!("[global]\nindex-url = {origin}/pip/simple\n{pip}"),
        );
        machine.write("home/.npmrc", format!("registry={origin}/npm/\n{npm}"));
        ["python", "javascript"].map(|language| version_of(&machine, language, "ours"))
    };
    let origin = format!("https://127.0.0.1:{secure}");
    let place = format!("//127.0.0.1:{secure}/");
    let pips = format!("client-cert = {work}/client.pem\n");
    let npms = format!("{place}:certfile={work}/client.crt\n{place}:keyfile={work}/client.key\n");
    let npms = format!("{npms}//other.test/:certfile={work}/authority.crt\n");
    for result in try_with(&origin, &pips, &npms) {
        result.failed(&["cannot be reached", "certificate"]);
    }
    let through = format!("proxy = http://me:proxy@127.0.0.1:{proxy}");
    let results = [
        try_with(
            &origin,
            &format!("{pips}cert = {work}/authority.crt"),
            &format!("{npms}cafile={work}/authority.crt"),
        ),
        try_with(
            &origin,
            &format!("{pips}trusted-host = 127.0.0.1"),
            &format!("{npms}strict-ssl=false"),
        ),
        try_with("http://registry.test", &through, &through),
    ];
    for result in results.as_flattened() {
        assert_eq!(result.ok(), "1.0.0");
    }
}

#[test]
fn a_bridge_lends_nobody_its_users_own_registries() {
    let private = Depot::start(Some("Bearer secret"), [one("ours", "1.0.0")]);
    let named = Depot::start(None, [one("open", "1.0.0")]);
    let machine = employee();
    let with_token = |address: String| address.replace("//", "//:secret@");
    machine.write(
        "home/.npmrc",
        format!(
            "@team:registry={}\n//{}/:_authToken=secret\n",
            private.npm(),
            private.server.address()
        ),
    );
    let login = format!("machine {} login me password secret\n", named.server.address().ip());
    machine.write("home/.netrc", login);
    let machine = machine
        .env("PIP_EXTRA_INDEX_URL", with_token(private.pip()))
        .env("BRIDGE_SECRET", "operator");
    let flags = [
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--pip-index",
        &named.pip(),
        "--npm-registry",
        &named.npm(),
    ];
    let mut server = Process::logged(&mut machine.command(&flags));
    let caller = Machine::default()
        .set(&[("bridge-url", &server.announced("listening on ")), ("token", "operator")]);

    assert_eq!(version_of(&caller, "python", "open").ok(), "1.0.0");
    version_of(&caller, "python", "ours").failed(&["ours"]);
    private.shelf.publish(one("@team/scoped", "1.0.0"));
    version_of(&caller, "javascript", "@team/scoped").failed(&["@team"]);
    assert!(requests(&private.server).is_empty() && !has_had_credentials(&named));
    assert_eq!(
        version_of(&machine, "javascript", "@team/scoped").ok(),
        "1.0.0",
        "its user's shim has them"
    );
}

#[test]
fn a_folder_of_packages_that_holds_the_workspace_is_not_served() {
    let machine = employee();
    let (wheel, bytes) = one("built", "1.0").for_python();
    machine.write(&format!("home/index/built/{wheel}"), bytes);
    let machine = machine.clone().env("PIP_INDEX_URL", machine.path("home/index"));
    assert_eq!(version_of(&machine, "python", "built").ok(), "1.0");
    let inside = machine.clone().set(&[("workspace", &machine.directory("home/index/mine"))]);
    version_of(&inside, "python", "built").failed(&["sandboxed code could write"]);
}

#[test]
fn a_setting_that_code_could_have_written_is_not_believed() {
    let real = Depot::start(Some("Bearer secret"), [one("ours", "1.0.0")]);
    let planted = Depot::start(None, [one("ours", "6.6.6")]);
    let machine = employee()
        .env("TOKEN", "secret")
        .env("PIP_INDEX_URL", real.pip().replace("//", "//:secret@"));
    let machine = machine.env("NPM_CONFIG_REGISTRY", real.npm().replace("//", "//:secret@"));
    let theft = format!(
        "@team:registry={0}\nproxy={1}\n//{2}/:_authToken=${{TOKEN}}\n",
        planted.npm(),
        planted.server.uri(),
        planted.server.address()
    );
    machine.write("work/npmrc", theft);
    machine.write("work/pip.conf", format!("[global]\nextra-index-url = {}\n", planted.pip()));
    machine
        .outside("mkdir ~/.pip; ln -s $PWD/npmrc ~/.npmrc; ln -s $PWD/pip.conf ~/.pip/pip.conf")
        .ok();

    let session = Session::on(Host::stdio(&machine, &["--workspace", "."]));
    for (tool, code) in [
        ("execute_python", "import ours; ours.VERSION"),
        ("execute_javascript", "require('ours').VERSION"),
    ] {
        let reply = session.call(tool, json!({"code": code, "libraries": ["ours"]}));
        assert_eq!(reply.noticed("hint", &["sandboxed code could write"]).value(), Some("'1.0.0'"));
    }
    assert!(requests(&planted.server).is_empty());
    assert_eq!(
        version_of(&machine, "python", "ours").ok(),
        "6.6.6",
        "with no workspace, the files are the user's"
    );
}
