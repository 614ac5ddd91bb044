//! Passwords in `.netrc`, which pip, uv and Go all read.

use sandbridge_service::registries::Credential;

use super::reader::{Reader, lines};
use crate::settings::{expanded, variable};

/// After the sources are known. An entry for `default` would go to any server, and is left out.
pub fn read(reader: &mut Reader) {
    let text = reader.text(&expanded(&variable("NETRC").unwrap_or("~/.netrc".to_owned())));
    for [host, user, password] in entries(&text) {
        reader.authorize(&host, true, &Credential::basic(&user, &password));
    }
}

fn entries(text: &str) -> Vec<[String; 3]> {
    let (mut words, mut entries) = (lines(text).flat_map(words), Vec::<[String; 3]>::new());
    while let Some(word) = words.next().filter(|word| word != "default") {
        if word == "machine" {
            entries.push(Default::default());
        }
        let field = ["machine", "login", "password"].iter().position(|name| *name == word);
        if let (Some(field), Some(entry)) = (field, entries.last_mut()) {
            entry[field] = words.next().unwrap_or_default();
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
fn entries_may_span_lines_and_have_quotes() {
    let text = "# mine\r\nmachine a.test\r\n\tlogin me password \"two words\"\r\nmachine b.test password default login you\ndefault login all password no";
    assert_eq!(entries(text), [["a.test", "me", "two words"], ["b.test", "you", "default"]]);
}
