//! Files over HTTP: storing one, and the links that need no bearer.

use std::rc::Rc;

use http::{Method, Response, StatusCode};
use sandbridge_protocol::{Call, Failure, SandboxId, Upload, Uuid};
use serde_json::json;

use super::inbound::{Inbound, decoded};
use super::start::OnDisconnect;
use super::{Exchange, Handled};
use crate::platform::Blob;
use crate::store::encoded;
use crate::{Body, ReceivedCall, final_result, notices, reply};

impl Exchange {
    pub(super) async fn store_file(&self, body: Body) -> Handled {
        let name = self
            .request
            .query("name")
            .ok_or_else(|| Failure::invalid("the address must end in ?name=NAME"))?;
        Ok(reply::ok(&json!({"id": self.store(&name, body).await?})))
    }

    /// Takes a file through an upload link. `curl -T FILE` appends the file's `name` to a link that ends in a slash.
    pub(super) async fn upload_by_link(
        self: &Rc<Self>,
        sandbox: SandboxId,
        name: &str,
        body: Body,
    ) -> Handled {
        let name = self.request.query("name").unwrap_or_else(|| decoded(name));
        if name.is_empty() {
            return Err(Failure::invalid(
                "add the file's name to the link, as `curl -T FILE LINK` does",
            )
            .into());
        }
        let id = self.store(&name, body).await?;
        let uploading = async {
            let call = Call::new(sandbox, Upload::of_ids([id]));
            let call = ReceivedCall { defers_notices: true, ..call.into() };
            let outcome = final_result(self.start(call, OnDisconnect::Cancel).await??).await?;
            Ok(reply::ok(&json!({"files": outcome.files, "notices": outcome.notices})))
        };
        let handled = uploading.await;
        self.view.user_store.delete_file(id).await;
        handled
    }

    async fn store(&self, name: &str, body: Body) -> Result<Uuid, Failure> {
        let settings = self.settings();
        let length = self.request.declared_length();
        if length > settings.max_file_size.0 {
            self.request.discard(body).await;
            return Err(notices::file_too_large(settings).about("the file was not stored"));
        }
        let body = if length > 0 { body.exactly(length) } else { body };
        let id = self.view.user_store.put_file(name, body).await?;
        if let Err(revoked) = self.view.check_token().await {
            self.view.user_store.delete_file(id).await;
            return Err(revoked);
        }
        Ok(id)
    }
}

pub(super) fn download(request: &Inbound, file: Blob) -> Response<Body> {
    let name = &file.label.name;
    let plain = name.replace(
        |character: char| !character.is_ascii_alphanumeric() && !" .-_()".contains(character),
        "_",
    );
    let disposition =
        format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{}", encoded(name));
    let body = if request.head.method == Method::HEAD { Body::empty() } else { file.body };
    // The code chose these bytes, so no browser may treat them as a page of this origin.
    let headers = [
        ("content-disposition", disposition.as_str()),
        ("content-length", &file.size.to_string()),
        ("content-security-policy", reply::INERT_POLICY),
        ("x-content-type-options", "nosniff"),
        ("cache-control", "private, no-store, no-transform"),
    ];
    reply::with_headers(reply::typed(StatusCode::OK, "application/octet-stream", body), headers)
}
