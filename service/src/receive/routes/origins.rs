//! Which web pages may call which routes. No route takes a cookie, so a page needs a token of its own.

use http::{Response, StatusCode};
use sandbridge_protocol::is_loopback;
use url::Url;

use super::Inbound;
use super::table::{Guarded, OAuth, Route};
use crate::{Body, reply};

impl Route {
    pub(super) fn is_for_pages(self) -> bool {
        match self {
            Self::Guarded(route) => matches!(route, Guarded::Mcp | Guarded::Tool),
            Self::OAuth(step) => step != OAuth::Authorize,
            _ => self == Self::OpenApi,
        }
    }
}

/// Whether `url` belongs to a program on the user's machine. Names under `localhost` do not count: previews use them.
pub fn is_local_program(url: &Url) -> bool {
    url.host_str().is_some_and(|host| is_loopback(host) && !host.contains(".localhost"))
}

impl Inbound {
    /// The request's `Origin`, if that is local or allowed. Matching the request's own host would prove nothing, since
    /// a page can point its name at this address.
    pub(super) fn trusted_origin(&self) -> Option<&str> {
        let allowed = self.settings.allowed_origins.iter().map(|it| it.trim_end_matches('/'));
        self.header("origin").filter(|origin| {
            Url::parse(origin).is_ok_and(|url| is_local_program(&url))
                || allowed.clone().any(|it| it == *origin)
        })
    }

    pub(super) fn preflight(&self, methods: &str) -> Response<Body> {
        let headers = [
            ("allow", methods),
            ("access-control-allow-methods", methods),
            (
                "access-control-allow-headers",
                self.header("access-control-request-headers").unwrap_or("*"),
            ),
            ("access-control-max-age", "3600"),
        ];
        reply::with_headers(reply::empty(StatusCode::NO_CONTENT), headers)
    }

    /// Adds CORS headers to `response`, if the page that sent the request may read it.
    pub(super) fn share(&self, route: Route, response: Response<Body>) -> Response<Body> {
        let origin =
            if matches!(route, Route::Guarded(_)) { self.trusted_origin() } else { Some("*") };
        let Some(origin) = origin.filter(|_| route.is_for_pages()) else { return response };
        let headers = [
            ("access-control-allow-origin", origin),
            (
                "access-control-expose-headers",
                "mcp-session-id, retry-after, www-authenticate, x-request-id",
            ),
            ("vary", "origin"),
        ];
        reply::with_headers(response, headers)
    }
}
