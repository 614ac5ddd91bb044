//! Notices about the code's HTTP requests that were refused or altered.

use sandbridge_protocol::{Notice, NoticeKind};

use crate::settings::name;
use crate::text::shortened;

/// Why a secret's placeholder was sent without being replaced by the real key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Withheld {
    OtherHost,
    PlainHttp,
    /// The placeholder was in this header, which is not meant for credentials.
    OtherHeader(String),
    /// The placeholder was only a part of the credential in this header.
    NotWhole(String),
    /// The request has a credential of the code's own, in this header or parameter.
    BesideAnother(String),
}

pub(crate) fn private_address(host: &str) -> Notice {
    let host = shortened(host);
    let message = format!(
        "A request to {host} was refused: that name leads to a loopback, private or link-local address. \
         The user can allow it with `--allow-host {host}=URL`."
    );
    Notice::new(NoticeKind::Blocked, message)
}

pub(crate) fn secret_withheld(variable: &str, host: &str, why: &Withheld) -> Notice {
    let why = match why {
        Withheld::OtherHost => format!("{} gives it only to another host", name("secret")),
        Withheld::PlainHttp => "a secret is never sent over plain HTTP".to_owned(),
        Withheld::OtherHeader(header) => format!(
            "a key goes only into a header for credentials, and {} is none. If this API wants it there, the user \
             can give {}",
            shortened(header),
            name("secret_header")
        ),
        Withheld::NotWhole(header) => format!(
            "a key goes only as the whole credential, as in `Bearer ${variable}`, and {} held more",
            shortened(header)
        ),
        Withheld::BesideAnother(place) => {
            format!("a key never goes beside another credential, and {} held one", shortened(place))
        }
    };
    let message = format!(
        "{} was sent the placeholder in ${variable}, and not the real value: {why}.",
        shortened(host)
    );
    Notice::new(NoticeKind::Blocked, message)
}

pub(crate) fn key_masked(host: &str) -> Notice {
    let message = format!(
        "A response from {} held a key of {}. Its bytes were replaced with asterisks.",
        shortened(host),
        name("secret")
    );
    Notice::new(NoticeKind::Blocked, message)
}

pub(crate) fn response_unreadable(host: &str) -> Notice {
    let message = format!(
        "A response from {} was refused: it was compressed although that was not asked for, and not with gzip, \
         so it could not be checked for the keys of {}.",
        shortened(host),
        name("secret")
    );
    Notice::new(NoticeKind::Blocked, message)
}
