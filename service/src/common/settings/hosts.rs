//! Parses the values of `--allow-host` and `--secret`.

use http::HeaderValue;
use sandbridge_protocol::guest::HostPattern;
use url::{Host, Url};

use super::Value;
use crate::addresses::is_private;
use crate::text::shortened;

/// A host that the code may reach. It has no `Debug`, and no message quotes its address, which may hold a key.
#[derive(Clone)]
pub struct AllowedHost {
    pub pattern: HostPattern,
    /// The address to which requests for this host are sent instead, if one was given.
    pub destination: Option<Url>,
}

/// What the user has allowed with a command, beyond the settings.
#[derive(Clone, Default)]
pub struct Permissions {
    pub hosts: Vec<AllowedHost>,
    /// The directory in which they would run that command, and any flags that it needs.
    pub directory: String,
    pub flags: String,
}

impl Value for AllowedHost {
    fn parse(text: &str) -> Result<Self, String> {
        let (name, destination) =
            text.split_once('=').map_or((text, None), |(name, url)| (name, Some(url)));
        let pattern = pattern(name.trim())?;
        let is_plain = |url: &Url| {
            url.username().is_empty()
                && url.password().is_none()
                && url.query().or(url.fragment()).is_none()
        };
        let destination = destination.map(|url| {
            let url = <Url as Value>::parse(url.trim()).ok().filter(is_plain);
            url.ok_or_else(|| {
                format!(
                    "after {pattern}= must come an http or https address, with no user or query"
                )
            })
        });
        Ok(Self { destination: destination.transpose()?, pattern })
    }
}

fn pattern(text: &str) -> Result<HostPattern, String> {
    // Whatever comes before an @ may be a password.
    let shown = shortened(text.rsplit('@').next().unwrap_or_default());
    let malformed = || {
        format!(
            "{shown:?} is not a host such as api.example.com, *.example.com or example.com:8443"
        )
    };
    let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((name, port)) => {
            (name, Some(port.parse().ok().filter(|port| *port > 0).ok_or_else(malformed)?))
        }
        None => (text, None),
    };
    let (star, name) = name.strip_prefix("*.").map_or(("", name), |rest| ("*.", rest));
    let host = Host::parse(name.strip_suffix('.').unwrap_or(name)).map_err(|_| malformed())?;
    let is_label = |label: &str| {
        !label.is_empty()
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    match &host {
        _ if is_private(&host) => Err(format!(
            "{shown} is a private address. Give it a name, as in service.test=http://{}",
            shortened(&format!("{host}:{}", port.unwrap_or(80)))
        )),
        Host::Domain(name) if !name.split('.').all(is_label) => Err(malformed()),
        Host::Ipv4(_) | Host::Ipv6(_) if !star.is_empty() => Err(malformed()),
        _ => Ok(HostPattern { name: format!("{star}{host}"), port }),
    }
}

/// One `--secret`: the variable that holds an API key, and the host that may receive the key.
#[derive(Clone)]
pub struct Secret {
    pub variable: String,
    pub host: AllowedHost,
    /// The key itself. It is empty until [`Secret::load`] is called.
    pub(crate) value: String,
}

impl Value for Secret {
    fn parse(text: &str) -> Result<Self, String> {
        let is_name = |name: &str| {
            name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
                && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        };
        // The error does not quote the text, since that may be the key itself.
        let (variable, host) = text.split_once('@').filter(|(variable, _)| is_name(variable.trim())).ok_or(
            "write the name of a variable and then its host, as in OPENAI_API_KEY@api.openai.com",
        )?;
        Ok(Self {
            variable: variable.trim().to_owned(),
            host: AllowedHost::parse(host)?,
            value: String::new(),
        })
    }
}

impl Secret {
    pub fn load(&mut self, variable: impl Fn(&str) -> Option<String>) -> Result<(), String> {
        let name = &self.variable;
        let value = variable(&self.variable).unwrap_or_default();
        value.trim().clone_into(&mut self.value);
        if self.value.is_empty() {
            return Err(format!("the variable {name} is not set"));
        }
        HeaderValue::try_from(&self.value)
            .map(drop)
            .map_err(|_| format!("{name} holds a line break or a control character"))
    }

    /// The text that the code gets instead of the key. It is the same in every sandbox, so it still works after sleep.
    pub fn placeholder(&self) -> String {
        format!("sandbridge-placeholder-{}-0", self.variable)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn hosts_are_read_as_people_write_them() {
        let read = |text| AllowedHost::parse(text).map(|host| host.pattern.to_string());
        for (text, name) in [
            (" API.Example.com. ", "api.example.com"),
            ("*.bücher.example:8443", "*.xn--bcher-kva.example:8443"),
            ("db.test = http://127.0.0.1:5984/v1", "db.test"),
            ("[2606:4700::1]", "[2606:4700::1]"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(name));
        }
        for text in [
            "",
            "*",
            "a.*.test",
            "https://a.test",
            "a.test/v1",
            "a.test:0",
            "a..test",
            "a b",
            "*.1.1.1.1",
            "a.test=b",
        ] {
            assert!(read(text).is_err(), "{text}");
        }
        for text in [
            "localhost:3000",
            "a.localhost",
            "0x7f.1",
            "10.0.0.1",
            "[::ffff:10.0.0.1]",
            "[fd00::1]",
            "[64:ff9b::7f00:1]",
        ] {
            assert!(read(text).unwrap_err().contains("private"), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_message_repeats_a_key(form in "(sk-KEY|NAME=KEY)(@a\\.test)?|NAME@(me:KEY@a\\.test|a\\.test=https://(me:KEY@b|b/\\?KEY))") {
            prop_assert!(Secret::parse(&form).err().is_some_and(|message| !message.contains("KEY@a.") && !message.replace("API_KEY", "").contains("KEY")));
        }

        #[test]
        fn any_text_is_read_or_refused(text in "[a-z*.:=@/\\[\\]0-9é ]{0,20}") {
            if let Ok(host) = AllowedHost::parse(&text) {
                prop_assert_eq!(pattern(&host.pattern.to_string()), Ok(host.pattern));
            }
        }
    }
}
