//! Work on the user's own project: what its commands do inside, and what stays outside.

mod differential;
mod environments;
mod installed;
mod openings;
mod plugin;
mod real_names;

use sandbridge_tests::{Host, Machine, NATIVE, Registries, Session, provided};

/// It is in the user's settings, wherever a secret usually is.
const SECRET: &str = "users-secret-51ab";

/// A user who is not root, with ordinary settings in a home of their own.
fn user() -> Machine {
    furnished(Machine::of_plain_user())
}

fn furnished(machine: Machine) -> Machine {
    let registry = Registries::public().uri();
    let git = format!(
        "[user]\nname = Test \\\"User\\\"\nemail = home@localhost\nsigningKey = {SECRET}\n[init]\ndefaultBranch = trunk
[core]\nexcludesFile = ~/.ignored\n[credential]\nhelper = !echo password={SECRET}
[http]\nextraHeader = Authorization: {SECRET}\n[url \"https://{SECRET}@localhost/\"]\ninsteadOf = team:
[includeIf \"gitdir:{}\"]\npath = .work\n",
        machine.path("")
    );
    for (name, text) in [
        (".gitconfig", git),
        (".work", "[user]\nemail = work@localhost\n".to_owned()),
        (".ignored", "*.swp\n".to_owned()),
        (
            ".npmrc",
            format!(
                "registry={registry}/npm/\nsave-exact=true\naudit=false\n//localhost/:_authToken={SECRET}\n"
            ),
        ),
        (".config/pip/pip.conf", format!("[global]\nindex-url = {registry}/pip/simple/\n")),
        (
            ".config/uv/uv.toml",
            format!("[[index]]\nurl = '{registry}/pip/simple/'\ndefault = true\n"),
        ),
        (".yarnrc", format!("registry \"{registry}/npm/\"\n")),
        (
            ".cargo/config.toml",
            format!(
                "[source]\ncrates-io.replace-with = 'team'\nteam.registry = 'sparse+{registry}/cargo/'\n"
            ),
        ),
        (".config/pypoetry/config.toml", "[virtualenvs]\nin-project = true\n".to_owned()),
    ] {
        machine.write(&format!("home/{name}"), text);
    }
    let home = machine.path("home");
    // Poetry knows a registry by its name, so a shared cache would keep another run's hashes.
    let machine = machine.env("POETRY_CACHE_DIR", format!("{home}/poetry"));
    let machine = [
        "PIP_INDEX_URL",
        "NPM_CONFIG_REGISTRY",
        "SSL_CERT_FILE",
        "NODE_EXTRA_CA_CERTS",
        "XDG_DATA_HOME",
    ]
    .into_iter()
    .fold(machine, Machine::without);
    machine
        .set(&[("backend", NATIVE.name())])
        .first_on_path(&provided("PROJECT_TOOLS"))
        .env("HOME", home)
        .env("LANG", "C.UTF-8")
        .env("GOPROXY", format!("{registry}/go"))
        .env("GOSUMDB", "off")
        .env("GIT_AUTHOR_DATE", "2020-01-02T03:04:05")
        .env("GIT_COMMITTER_DATE", "2020-01-02T03:04:05")
        .env("TZ", "Asia/Kolkata")
}

fn session(machine: &Machine, flags: &[&str]) -> Session {
    Session::on(Host::stdio(machine, flags))
}
