//! Puts an API key into a request, but only as a whole credential in a header that is meant for credentials.
//!
//! A server may echo or store other headers, which would put the key where the code can read it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::Settings;
use crate::notices::Withheld;
use crate::settings::Secret;

const USUAL_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
/// Parts of the names of other headers that hold a credential.
#[rustfmt::skip]
const IN_HEADER_NAMES: &[&str] = &[
    "authorization", "auth-", "api-key", "apikey", "api-token", "access-token", "private-token", "security-token",
    "secret", "password",
];
/// The names of query parameters that hold a credential.
#[rustfmt::skip]
const PARAMETERS: &[&str] = &[
    "access_token", "api_key", "api-key", "apikey", "private_token", "client_secret", "password",
    "sig", "signature", "x-amz-signature", "x-goog-signature",
];
/// The dummy passwords used with APIs that take their key as the user name.
const NO_PASSWORD: [&str; 5] = ["", "x", "X", "x-oauth-basic", "api_token"];

/// Replaces placeholders in `headers` with real keys, where that is allowed. `refusal` says why a secret may not go to
/// this host at all. Returns each variable whose placeholder was left, with the reason.
pub fn add_keys<'a>(
    headers: &mut HeaderMap,
    url: &Url,
    settings: &'a Settings,
    refusal: impl Fn(&Secret) -> Option<Withheld>,
) -> Vec<(&'a str, Withheld)> {
    let is_for_credentials = |name: &HeaderName| {
        USUAL_HEADERS.contains(&name.as_str()) || settings.secret_header.contains(name)
    };
    let due: Vec<_> = settings.secret.iter().filter(|secret| refusal(secret).is_none()).collect();
    let filled = |name: &HeaderName, value: &HeaderValue| {
        is_for_credentials(name).then(|| with_key(name, value, &due)).flatten()
    };
    let is_own_credential = |(name, value): &(&HeaderName, &HeaderValue)| {
        let holds_one =
            is_for_credentials(name) || IN_HEADER_NAMES.iter().any(|it| name.as_str().contains(it));
        holds_one
            && !value.is_empty()
            && filled(name, value).is_none()
            && !is_placeholder(value.as_bytes(), settings)
    };
    let in_header = headers.iter().find(is_own_credential).map(|(name, _)| name.to_string());
    let another = in_header.or_else(|| credential_in_query(url, headers, settings));

    let mut has_key = false;
    if another.is_none() {
        for (name, value) in headers.iter_mut() {
            if let Some(real) = filled(name, value) {
                *value = real;
                has_key = true;
            }
        }
    }
    if has_key {
        // Cookies are dropped rather than counted as another credential, since clients return those of load balancers.
        headers.remove(COOKIE);
    }

    let mut withheld = Vec::new();
    for (name, value) in &*headers {
        let text = basic_pair(name, value)
            .unwrap_or_else(|| String::from_utf8_lossy(value.as_bytes()).into_owned());
        for secret in settings.secret.iter().filter(|secret| text.contains(&secret.placeholder())) {
            let is_due = due.iter().any(|other| other.variable == secret.variable);
            let reason = match (refusal(secret), &another) {
                // A variable can be given for several hosts, and another of its entries allows this one.
                (Some(_), _) if is_due => continue,
                (Some(reason), _) => reason,
                _ if !is_for_credentials(name) => Withheld::OtherHeader(name.to_string()),
                (None, Some(other)) if filled(name, value).is_some() => {
                    Withheld::BesideAnother(other.clone())
                }
                (None, _) => Withheld::NotWhole(name.to_string()),
            };
            withheld.push((&*secret.variable, reason));
        }
    }
    withheld
}

/// Returns `value` with the real key, if it holds a placeholder: alone, after a scheme, or as half of a Basic pair.
fn with_key(name: &HeaderName, value: &HeaderValue, due: &[&Secret]) -> Option<HeaderValue> {
    let key_for =
        |text: &str| due.iter().find(|secret| secret.placeholder() == text).map(|it| &*it.value);
    let text = value.to_str().ok()?.trim();
    let real = if let Some(key) = key_for(text) {
        key.to_owned()
    } else if let Some((scheme, key)) =
        text.split_once(' ').and_then(|(scheme, rest)| Some((scheme, key_for(rest.trim())?)))
    {
        let is_word = scheme.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
        let takes_scheme = name == AUTHORIZATION || !USUAL_HEADERS.contains(&name.as_str());
        (is_word && takes_scheme).then(|| format!("{scheme} {key}"))?
    } else {
        let pair = basic_pair(name, value)?;
        let (user, password) = pair.split_once(':')?;
        let (user, password) = match (key_for(user), key_for(password)) {
            (real_user, Some(key)) => (real_user.unwrap_or(user), key),
            (Some(key), None) if NO_PASSWORD.contains(&password) => (key, password),
            _ => return None,
        };
        format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
    };
    let mut real = HeaderValue::try_from(real).ok()?;
    real.set_sensitive(true);
    Some(real)
}

/// The `user:password` of Basic authentication.
fn basic_pair(name: &HeaderName, value: &HeaderValue) -> Option<String> {
    let (scheme, encoded) = value.to_str().ok()?.split_once(' ')?;
    if name != AUTHORIZATION || !scheme.eq_ignore_ascii_case("basic") {
        return None;
    }
    String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()
}

fn credential_in_query(url: &Url, headers: &HeaderMap, settings: &Settings) -> Option<String> {
    // A `key` parameter is a credential only for Google's APIs. To others it is an ordinary identifier.
    let is_googles = |name: &str| name == "key" && headers.contains_key("x-goog-api-key");
    let mut pairs = url
        .query_pairs()
        .filter(|(_, value)| !value.is_empty() && !is_placeholder(value.as_bytes(), settings));
    pairs
        .find(|(name, _)| PARAMETERS.contains(&&*name.to_lowercase()) || is_googles(name))
        .map(|(name, _)| name.into_owned())
}

/// Whether `text` is a placeholder. One that is sent unreplaced authenticates nobody, so it is not a credential.
fn is_placeholder(text: &[u8], settings: &Settings) -> bool {
    settings.secret.iter().any(|secret| secret.placeholder().as_bytes() == text)
}

#[test]
fn a_key_is_added_only_as_a_whole_credential_and_never_beside_another() {
    use Withheld::{BesideAnother, NotWhole, OtherHeader};
    let mut settings = Settings::read(|setting| match setting.field {
        "secret" => vec!["KEY@a.test".into()],
        "secret_header" => vec!["X-Team-Key".into()],
        _ => Vec::new(),
    })
    .unwrap();
    settings.load_secrets(|_| Some("real".into())).unwrap();
    let spell = |text: &str, key: &str| match text.replace('$', key).strip_prefix("basic ") {
        Some(pair) => format!("Basic {}", BASE64_STANDARD.encode(pair)),
        None => text.replace('$', key),
    };
    let named = |name: &str| name.to_owned();
    for (headers, query, withheld) in [
        (&[("authorization", "Bearer $")][..], "", None),
        (&[("authorization", "$"), ("x-api-key", "$"), ("x-team-key", "Key $")], "page=2", None),
        (&[("authorization", "basic me:$")], "", None),
        (&[("authorization", "basic $:")], "", None),
        (&[("user-agent", "$")], "", Some(OtherHeader(named("user-agent")))),
        (&[("authorization", "Bearer $, x")], "", Some(NotWhole(named("authorization")))),
        (&[("authorization", "a=b $")], "", Some(NotWhole(named("authorization")))),
        (&[("authorization", "basic $:mine")], "", Some(NotWhole(named("authorization")))),
        (&[("authorization", "basic me:x$")], "", Some(NotWhole(named("authorization")))),
        (&[("x-api-key", "own $")], "", Some(NotWhole(named("x-api-key")))),
        (
            &[("x-api-key", "$"), ("authorization", "Bearer own")],
            "",
            Some(BesideAnother(named("authorization"))),
        ),
        (
            &[("authorization", "$"), ("authorization", "own")],
            "",
            Some(BesideAnother(named("authorization"))),
        ),
        (
            &[("api-key", "$"), ("x-auth-token", "own")],
            "",
            Some(BesideAnother(named("x-auth-token"))),
        ),
        (&[("x-api-key", "$")], "key=colour", None),
        (&[("x-goog-api-key", "$")], "key=own", Some(BesideAnother(named("key")))),
        (&[("api-key", "$")], "access_token=own", Some(BesideAnother(named("access_token")))),
    ] {
        let map = |key: &str| -> HeaderMap {
            headers
                .iter()
                .map(|(name, text)| (name.parse().unwrap(), spell(text, key).parse().unwrap()))
                .collect()
        };
        let placeholder = settings.secret[0].placeholder();
        let url = format!("https://a.test/?{query}");
        let mut sent = map(&placeholder);
        let reasons = add_keys(&mut sent, &url.parse().unwrap(), &settings, |_| None);
        assert_eq!(
            sent,
            map(if withheld.is_some() { &placeholder } else { "real" }),
            "{headers:?}"
        );
        assert_eq!(reasons, Vec::from_iter(withheld.map(|reason| ("KEY", reason))), "{headers:?}");
    }
}
