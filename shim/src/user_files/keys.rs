//! Recognises the files that usually hold keys or passwords, by their names.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// The names of such files, as `.gitignore` patterns. Hidden files, such as `.env`, are kept out by a separate rule.
#[rustfmt::skip]
const PATTERNS: &[&str] = &[
    "*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.pkcs12", "*.jks", "*.keystore", "*.keytab", "*.ppk", "*.kdbx", "*.ovpn",
    "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*_rsa", "*_ed25519", "!*.pub",
    "*.tfstate", "*.tfstate.*", "*.tfvars", "*.tfvars.json", "*.env", "kubeconfig", "*.kubeconfig",
    "credentials", "credentials.json", "credentials.csv", "credentials.y*ml", "*[-_]credentials.json", "*accesskeys.csv",
    "client_secret*.json", "service[-_]account*.json", "serviceaccount*.json", "*firebase-adminsdk*.json",
    "secrets.json", "secrets.toml", "secrets.y*ml",
];

pub fn is_named_like_a_key(name: &OsStr) -> bool {
    static RULES: LazyLock<Gitignore> = LazyLock::new(|| {
        let mut builder = GitignoreBuilder::new("");
        for pattern in PATTERNS {
            builder.add_line(None, pattern).expect("a valid pattern");
        }
        builder.build().expect("valid patterns")
    });
    RULES.matched(Path::new(&name.to_ascii_lowercase()), false).is_ignore()
}

#[test]
fn keys_are_known_by_name_and_data_is_not() {
    for name in ["deploy.pem", "Server.KEY", "terraform.tfstate.backup", "id_ed25519", "prod.env"] {
        assert!(is_named_like_a_key(name.as_ref()), "{name}");
    }
    for name in
        ["sales.csv", "id_rsa.pub", "keys.py", "credentials.py", "main.tf", "environment.yml"]
    {
        assert!(!is_named_like_a_key(name.as_ref()), "{name}");
    }
}
