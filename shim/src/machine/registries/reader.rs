//! What reading any tool's settings involves: files, addresses, certificates, and saying what is wrong.

use std::path::Path;

use reqwest::Url;
use sandbridge_protocol::{Notice, NoticeKind};
use sandbridge_service::registries::{Credential, RegistryAccess, Source, Sources};

use super::Machine;
use crate::internet::address_of;
use crate::settings::expanded;

/// Collects one tool's package sources, how to reach them, and any faults, as its settings are read.
pub struct Reader<'a> {
    pub machine: &'a Machine,
    pub sources: Sources,
    pub access: RegistryAccess,
    pub faults: Faults,
}

/// What is wrong with the user's settings.
#[derive(Clone, Default)]
pub struct Faults {
    pub remarks: Vec<Notice>,
    /// Whether a fault may have hidden one of the user's registries.
    has_lost_registry: bool,
}

impl<'a> Reader<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self {
            machine,
            sources: Sources::default(),
            access: RegistryAccess::default(),
            faults: Faults::default(),
        }
    }

    pub fn finish(mut self) -> Sources {
        self.sources.access = self.access.into();
        self.sources.remarks = self.faults.remarks;
        self.sources
    }

    pub fn remark(&mut self, message: String) {
        self.faults.remarks.push(Notice::new(NoticeKind::Hint, message));
    }

    /// Reports a fault that may have hidden one of the user's registries.
    pub fn fail(&mut self, message: String) {
        self.faults.has_lost_registry = true;
        self.remark(message);
    }

    /// Drops every source if a fault may have hidden a registry.
    /// Another registry might otherwise supply a stranger's package of the same name.
    pub fn close_if_incomplete(&mut self) {
        if self.faults.has_lost_registry {
            self.sources.tiers.clear();
            self.sources.scopes.clear();
            self.sources.named_only.clear();
            self.sources.lacks_built_in = false;
        }
    }

    pub fn miss_built_in(&mut self) -> Option<String> {
        self.sources.lacks_built_in = true;
        None
    }

    /// The text of one of the user's files. It is empty if the file is missing, unreadable or not to be trusted.
    pub fn text(&mut self, path: &Path) -> String {
        let text = self.machine.read_own(path);
        if text.is_none() && path.is_file() {
            self.pass_over(path);
        }
        text.unwrap_or_default()
    }

    /// Whether code could have written `path` or anything in it.
    /// A page in a directory of packages can link to any file.
    fn is_exposed(&self, path: &Path) -> bool {
        let machine = self.machine;
        !machine.is_users_own(path) || machine.grants.overlapping(path).any(|mount| mount.writable)
    }

    fn pass_over(&mut self, path: &Path) {
        let why = if self.is_exposed(path) {
            "sandboxed code could write to it"
        } else {
            "it cannot be read"
        };
        self.remark(format!(
            "The user's {} was not used for packages, because {why}.",
            path.display()
        ));
    }

    /// Makes a source of a URL, or of a directory on this machine. `setting` names where it came from, for messages.
    pub fn source(&mut self, address: &str, is_flat: bool, setting: &str) -> Option<Source> {
        let path = Url::parse(address).map_or_else(
            |_| Some(expanded(address)),
            |url| url.to_file_path().ok().filter(|_| url.scheme() == "file"),
        );
        match path.filter(|path| path.is_absolute()) {
            Some(path) if self.is_exposed(&path) => {
                self.pass_over(&path);
                None
            }
            Some(path) => Some(Source { root: address_of(&path)?, is_flat }),
            None => self.sources.admit(address, is_flat).or_else(|| {
                // The message does not quote the address, since it may hold a password.
                let tell = if is_flat { Self::remark } else { Self::fail };
                tell(self, format!(
                    "The user's {setting} is neither an http or https address nor an absolute path."
                ));
                None
            }),
        }
    }

    pub fn add_authorities(&mut self, authorities: Option<impl AsRef<str>>) {
        let Some(path) = authorities.map(|path| expanded(path.as_ref())) else { return };
        // The system's own bundle is trusted already, and slow to read twice.
        if !path.starts_with("/etc/ssl/certs/ca-certificates.crt") {
            let bundle = self.text(&path);
            self.access.authorities.push(bundle);
        }
    }

    /// Sets the client certificate for `host`. `files` hold the certificate and its key.
    pub fn add_client_certificate(
        &mut self,
        host: &str,
        files: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        let texts: Vec<_> =
            files.into_iter().map(|file| self.text(&expanded(file.as_ref()))).collect();
        if texts.iter().any(|text| !text.is_empty()) {
            self.access.identities.insert(host.to_owned(), texts.join("\n"));
        }
    }

    /// Adds a credential for an address that has no scheme.
    /// It applies over HTTPS, and over plain HTTP only to a registry that the user has set up that way.
    pub fn authorize(&mut self, host_and_path: &str, on_any_port: bool, credential: &Credential) {
        let places =
            ["https", "http"].map(|scheme| Url::parse(&format!("{scheme}://{host_and_path}")).ok());
        let [Some(secure), Some(plain)] = places else { return };
        let is_there = |root: &&Url| {
            root.origin() == plain.origin() || on_any_port && root.host() == plain.host()
        };
        let roots = self.sources.all().map(|source| &source.root).filter(is_there);
        let places: Vec<_> =
            roots.filter_map(|root| root.join(plain.path()).ok()).chain([secure]).collect();
        for place in places {
            self.sources.authorize(place, credential.clone());
        }
    }
}

/// The lines of `text` that are neither blank nor comments, with any kind of line ending.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\r', '\n'])
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';']))
}
