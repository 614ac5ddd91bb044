//! Keeps a preview's cookies and the user's own apart.

use std::cell::RefCell;
use std::collections::HashMap;

use sandbridge_protocol::guest::Headers;

const MAX_COOKIES: usize = 100;

/// The cookies that the sandbox's server has set, by name.
#[derive(Default)]
pub struct Cookies(RefCell<HashMap<String, String>>);

impl Cookies {
    /// Leaves in a request only the preview's own cookies. Chromium sends no others, so there a script's pass too.
    /// Some browsers add those of `localhost`, so from them only the server's own pass.
    pub fn filter(&self, mut headers: Headers) -> Headers {
        if headers.get("user-agent").is_some_and(|agent| agent.contains("Chrome/")) {
            return headers;
        }
        let cookies = self.0.borrow();
        let is_own = |pair: &&str| {
            pair.split_once('=')
                .is_some_and(|(name, value)| cookies.get(name).is_some_and(|it| it == value))
        };
        for (_, list) in headers.0.iter_mut().filter(|(name, _)| name == "cookie") {
            *list = list.split(';').map(str::trim).filter(is_own).collect::<Vec<_>>().join("; ");
        }
        headers.0.retain(|(name, list)| name != "cookie" || !list.is_empty());
        headers
    }

    /// Remembers the cookies that a response sets, and removes their `Domain` so that they apply only to this preview.
    pub fn note(&self, headers: &mut Headers) {
        let is_domain = |part: &str| {
            part.split('=').next().is_some_and(|it| it.trim().eq_ignore_ascii_case("domain"))
        };
        let mut cookies = self.0.borrow_mut();
        for (_, cookie) in
            headers.0.iter_mut().filter(|(name, _)| name.eq_ignore_ascii_case("set-cookie"))
        {
            let parts = cookie
                .split(';')
                .enumerate()
                .filter(|(index, part)| *index == 0 || !is_domain(part));
            *cookie = parts.map(|(_, part)| part).collect::<Vec<_>>().join(";");
            if let Some((name, value)) =
                cookie.split(';').next().and_then(|pair| pair.split_once('='))
                && (cookies.len() < MAX_COOKIES || cookies.contains_key(name.trim()))
            {
                cookies.insert(name.trim().to_owned(), value.trim().to_owned());
            }
        }
    }
}
