//! Downloads packages, with the proxy and certificates that the user's own package manager would use.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH};
use http::{Request, Response, Uri};
use reqwest::{Certificate, Client, Identity, NoProxy, Proxy};
use sandbridge_protocol::describe_error;
use sandbridge_service::Body;
use sandbridge_service::registries::{FOLDER, RegistryAccess, RegistryClient};

use super::folder;

#[derive(Default)]
pub struct Registries {
    /// The HTTP clients made so far. Each is made on first use, since reading certificates is slow.
    clients: RefCell<HashMap<ClientKey, Client>>,
}

/// What decides which HTTP client serves a request: a `RegistryAccess`, as it applies to the URL's host.
#[derive(PartialEq, Eq, Hash)]
struct ClientKey {
    access: Arc<RegistryAccess>,
    identity: Option<String>,
    is_unverified: bool,
}

#[async_trait(?Send)]
impl RegistryClient for Registries {
    async fn download(
        &self,
        request: Request<()>,
        access: &Arc<RegistryAccess>,
    ) -> io::Result<Response<Body>> {
        if request.uri().scheme_str() == Some(FOLDER) {
            return folder::serve(request.uri().path());
        }
        let client = self.client(Arc::clone(access), request.uri()).map_err(without_address)?;
        let wants_gzip = request.headers().get(ACCEPT_ENCODING).is_some_and(|it| it == "gzip");
        let request = request.map(|()| Vec::new()).try_into().map_err(without_address)?;
        let response = Response::from(client.execute(request).await.map_err(without_address)?);
        let mut response = response.map(crate::body::received);
        if wants_gzip
            && response.headers_mut().remove(CONTENT_ENCODING).is_some_and(|it| it == "gzip")
        {
            response.headers_mut().remove(CONTENT_LENGTH);
            response = response.map(Body::gunzipped);
        }
        Ok(response)
    }
}

impl Registries {
    fn client(&self, access: Arc<RegistryAccess>, uri: &Uri) -> reqwest::Result<Client> {
        let names = [
            uri.authority().map_or("", |it| it.as_str()),
            uri.host().unwrap_or_default(),
            RegistryAccess::ANY_HOST,
        ];
        let is_unverified = access.unverified.iter().any(|host| names.contains(&host.as_str()));
        let identity = names.iter().find_map(|name| access.identities.get(*name)).cloned();
        let key = ClientKey { access, identity, is_unverified };
        let mut clients = self.clients.borrow_mut();
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let client = connect_by(&key)?;
        Ok(clients.entry(key).or_insert(client).clone())
    }
}

fn connect_by(key: &ClientKey) -> reqwest::Result<Client> {
    let access = &key.access;
    let mut client = sandbridge_client::http_client()
        .read_timeout(Duration::from_mins(1))
        .tls_danger_accept_invalid_certs(key.is_unverified);
    for bundle in &access.authorities {
        client = client.tls_certs_merge(Certificate::from_pem_bundle(bundle.as_bytes())?);
    }
    if let Some(pem) = &key.identity {
        client = client.identity(Identity::from_pem(pem.as_bytes())?);
    }
    if let Some(proxy) = &access.proxy {
        let exceptions =
            access.no_proxy.as_deref().map_or_else(NoProxy::from_env, NoProxy::from_string);
        client = client.proxy(Proxy::all(proxy)?.no_proxy(exceptions));
    }
    client.build()
}

/// Converts an error, leaving out its URL. The sandbox reads the error, and a signed download URL is a secret.
fn without_address(error: reqwest::Error) -> io::Error {
    io::Error::other(describe_error(&error.without_url()))
}
