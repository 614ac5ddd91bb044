//! The routes. Requests are matched against this table, and the OpenAPI document is made from it.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Health,
    OpenApi,
    OAuth(OAuth),
    Download,
    UploadLink,
    Preview,
    Guarded(Guarded),
}

/// The routes of OAuth.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OAuth {
    Resource,
    Server,
    Register,
    Authorize,
    Token,
}

/// The routes that need a bearer token.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guarded {
    Exec,
    Mcp,
    Tool,
    Run,
    File,
    StoreFile,
    DeleteFile,
    Info,
    Call,
    Signal,
    Visit,
    Sessions,
    EndSession,
    Tokens,
    Rotate,
    Revoke,
}

pub struct Row {
    /// The path's pattern. `{path}` matches any number of segments, and any other name in braces matches one.
    pub path: &'static str,
    pub methods: &'static [&'static str],
    pub route: Route,
}

const fn row(methods: &'static [&'static str], path: &'static str, route: Route) -> Row {
    Row { path, methods, route }
}

const GET: &[&str] = &["GET"];
const POST: &[&str] = &["POST"];
const ANY: &[&str] = &["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

pub const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource/mcp";

pub const TABLE: &[Row] = &[
    row(POST, "/exec", Route::Guarded(Guarded::Exec)),
    row(&["POST", "DELETE"], "/mcp", Route::Guarded(Guarded::Mcp)),
    row(POST, "/v1/tools/{name}", Route::Guarded(Guarded::Tool)),
    row(POST, "/v1/run", Route::Guarded(Guarded::Run)),
    row(&["GET", "PUT"], "/v1/file", Route::Guarded(Guarded::File)),
    row(POST, "/v1/calls", Route::Guarded(Guarded::Call)),
    row(POST, "/v1/calls/{id}/signal", Route::Guarded(Guarded::Signal)),
    row(POST, "/files", Route::Guarded(Guarded::StoreFile)),
    row(&["DELETE"], "/v1/files/{id}", Route::Guarded(Guarded::DeleteFile)),
    row(GET, "/v1/info", Route::Guarded(Guarded::Info)),
    row(GET, "/v1/sessions", Route::Guarded(Guarded::Sessions)),
    row(POST, "/v1/sessions/end", Route::Guarded(Guarded::EndSession)),
    row(POST, "/v1/visits", Route::Guarded(Guarded::Visit)),
    row(&["GET", "POST"], "/v1/tokens", Route::Guarded(Guarded::Tokens)),
    row(&["DELETE"], "/v1/tokens/{name}", Route::Guarded(Guarded::Revoke)),
    row(POST, "/v1/tokens/{name}/rotate", Route::Guarded(Guarded::Rotate)),
    row(&["GET", "HEAD"], "/health", Route::Health),
    row(GET, "/v1/openapi.json", Route::OpenApi),
    row(&["GET", "HEAD"], "/downloads/{token}/{name}", Route::Download),
    row(&["PUT", "POST"], "/uploads/{token}/{name}", Route::UploadLink),
    row(ANY, "/previews/{token}/{path}", Route::Preview),
    row(GET, RESOURCE_METADATA, Route::OAuth(OAuth::Resource)),
    row(GET, "/.well-known/oauth-protected-resource", Route::OAuth(OAuth::Resource)),
    row(GET, "/.well-known/oauth-authorization-server", Route::OAuth(OAuth::Server)),
    row(POST, "/oauth/register", Route::OAuth(OAuth::Register)),
    row(&["GET", "POST"], "/oauth/authorize", Route::OAuth(OAuth::Authorize)),
    row(POST, "/oauth/token", Route::OAuth(OAuth::Token)),
];

/// The segments of a request's path that matched the names in braces in its row, in order.
pub type Parameters<'a> = [&'a str; 2];

pub fn find(path: &str) -> Option<(&'static Row, Parameters<'_>)> {
    TABLE.iter().find_map(|row| Some((row, row.matches(path)?)))
}

impl Row {
    fn matches<'a>(&self, path: &'a str) -> Option<Parameters<'a>> {
        let mut given = path.split('/');
        let mut parameters = Parameters::default();
        let mut places = parameters.iter_mut();
        for expected in self.path.split('/') {
            match given.next()? {
                _ if expected == "{path}" => return Some(parameters),
                segment if expected.starts_with('{') => *places.next()? = segment,
                segment if segment == expected => {}
                _ => return None,
            }
        }
        given.next().is_none().then_some(parameters)
    }
}
