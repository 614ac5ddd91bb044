//! Exports, streamed from a guest to the store.

use http::Request;
use percent_encoding::percent_decode_str;
use sandbridge_protocol::guest::{FILE_NAME, FILES_SKIPPED};
use sandbridge_protocol::{Failure, Outcome};

use super::guest::{file_body, header};
use super::{Session, Start};
use crate::check::check_file_name;
use crate::store::{UserStore, encoded};
use crate::{Body, Caller, notices};

impl Session {
    pub(super) async fn export(
        &self,
        path: &str,
        exclude: &[String],
        user_store: &UserStore,
        caller: &Caller,
    ) -> Result<Outcome, Failure> {
        let guest = self.guest(Start::FOR_FILES, caller).await?;
        let address = format!("/files/{}", encoded(&guarded(path)));
        let (request, body) = if exclude.is_empty() {
            (Request::get(address), Body::empty())
        } else {
            (Request::post(address), Body::json(&exclude))
        };
        let exporting = async {
            let response = guest.request(request, body).await?;
            let name: String = header(&response, FILE_NAME)?;
            let name = percent_decode_str(&name).decode_utf8_lossy().replace('/', "_");
            let name = if check_file_name(&name).is_ok() { &name } else { "export" };
            if let skipped @ 1.. = header(&response, FILES_SKIPPED)? {
                caller.notice(notices::left_out_of_archive(skipped));
            }
            Ok(user_store.put_download(name, file_body(response)?).await)
        };
        let exported = self.transfer(&guest, caller, exporting).await.flatten();
        let mut outcome = Outcome::succeeded();
        outcome.url = Some(
            exported.map_err(|failure| failure.about(format!("{path:?} cannot be exported")))?,
        );
        Ok(outcome)
    }
}

/// A path of nothing but dots would be resolved as part of the request's address.
fn guarded(path: &str) -> String {
    if matches!(path, "." | "..") { format!("{path}/") } else { path.to_owned() }
}
