//! Where the user's own package managers get their packages.

use sandbridge_protocol::guest::Registry;
use tokio::sync::OnceCell;

use super::{Machine, python};

/// Each is asked once, when a sandbox first wants a package from it.
#[derive(Default)]
pub struct HostRegistries([OnceCell<Option<String>>; 4]);

impl HostRegistries {
    pub async fn address(&self, machine: &Machine, registry: Registry) -> Option<String> {
        self.0[registry as usize].get_or_init(|| ask(machine, registry)).await.clone()
    }
}

async fn ask(machine: &Machine, registry: Registry) -> Option<String> {
    let (program, question): (_, &[_]) = match registry {
        Registry::Pip => (python::trusted(machine).await, &["-ISc", include_str!("pip_index.py")]),
        Registry::Npm => (machine.find("npm"), &["config", "get", "registry"]),
        Registry::Go => (machine.find("go"), &["env", "GOPROXY"]),
        Registry::Sumdb => (machine.find("go"), &["env", "GOSUMDB"]),
    };
    address_in(&machine.ask(&program?, question).await.ok()?, registry)
}

fn address_in(answer: &str, registry: Registry) -> Option<String> {
    let mut words = answer.split(|character: char| {
        character.is_whitespace() || registry == Registry::Go && ",|".contains(character)
    });
    match words.find(|word| word.starts_with("http://") || word.starts_with("https://")) {
        // GOSUMDB is `name[+key] [address]`.
        None if registry == Registry::Sumdb && answer != "off" => {
            Some(format!("https://{}", answer.split('+').next()?))
        }
        address => address.map(str::to_owned),
    }
}

#[test]
fn gos_settings_give_their_first_address() {
    for (answer, registry, address) in [
        ("direct,https://a.test|https://b.test", Registry::Go, Some("https://a.test")),
        ("off", Registry::Go, None),
        ("sums.test+KEY", Registry::Sumdb, Some("https://sums.test")),
        ("sums.test+KEY http://mirror.test", Registry::Sumdb, Some("http://mirror.test")),
        ("off", Registry::Sumdb, None),
    ] {
        assert_eq!(address_in(answer, registry).as_deref(), address);
    }
}
