//! Passwords in `.netrc`, which pip, uv and Go all read.

use sandbridge_service::registries::Credential;

use super::reader::{Reader, lines};
use crate::settings::{expanded, variable};

/// Adds the passwords in `.netrc` to `reader`, whose sources must be known already.
/// The `default` entry is left out, since it would go to any server.
pub fn read(reader: &mut Reader) {
    let text = reader.text(&expanded(&variable("NETRC").unwrap_or("~/.netrc".to_owned())));
    for [host, user, password] in entries(&text) {
        reader.authorize(&host, true, &Credential::basic(&user, &password));
    }
}

/// The host, user and password of each entry.
/// Like Go, this skips words that Python would refuse, such as `protocol https`. That is why it uses no crate.
fn entries(text: &str) -> Vec<[String; 3]> {
    let mut entries = Vec::<[String; 3]>::new();
    let mut awaited_field = None;
    for line in lines(text) {
        for word in words(line) {
            if let Some(field) = awaited_field.take() {
                if let Some(entry) = entries.last_mut() {
                    entry[field] = word;
                }
                continue;
            }
            match &*word {
                "default" => return entries,
                "machine" => entries.push(Default::default()),
                // `#` begins a comment only where a keyword is expected, since a password may begin with it too.
                _ if word.starts_with('#') => break,
                _ => {}
            }
            awaited_field = ["machine", "login", "password"].iter().position(|name| *name == word);
        }
    }
    entries
}

fn words(mut line: &str) -> impl Iterator<Item = String> {
    std::iter::from_fn(move || {
        let rest = Some(line.trim_start()).filter(|rest| !rest.is_empty())?;
        let quoted = rest.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let word;
        (word, line) = quoted.or(rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        Some(word.to_owned())
    })
}

#[test]
fn entries_are_those_that_python_reads() {
    let program = "import json, netrc, sys
hosts = netrc.netrc(sys.argv[1]).hosts
print(json.dumps([[host, it[0], it[2]] for host, it in hosts.items() if host != 'default']))";
    for text in [
        "# mine\r\nmachine a.test\r\n\tlogin me password \"two words\"\r\n",
        "machine b.test password default login you\ndefault login all password no",
        "machine a.test login me password right # old password wrong\nmachine b.test login you password other",
        "machine a.test login me password #right\n",
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let python =
            std::process::Command::new("python3").args(["-c", program]).arg(file.path()).output();
        let pythons: Vec<[String; 3]> = serde_json::from_slice(&python.unwrap().stdout).unwrap();
        assert_eq!(entries(text), pythons, "{text}");
    }
    assert_eq!(
        entries("machine a.test protocol https login me password it"),
        [["a.test", "me", "it"]]
    );
}
