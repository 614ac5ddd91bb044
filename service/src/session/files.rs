//! Uploads and exports, streamed between the store and a guest.

use std::rc::Rc;
use std::time::Duration;

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};
use http::Request;
use percent_encoding::percent_decode_str;
use sandbridge_protocol::guest::{FILE_NAME, FILE_SIZE, FILES_SKIPPED};
use sandbridge_protocol::{
    Failure, FailureKind, InlineFile, Notice, NoticeKind, Outcome, SandboxId, Upload,
};

use super::guest::{Fault, Guest, file_body, header};
use super::{Caller, Session, Start};
use crate::check::{check_distinct, check_file_name};
use crate::store::encoded;
use crate::{Body, notices};

/// A guest that stalls must not hold a call for ever.
pub(super) const TRANSFER_TIMEOUT: Duration = Duration::from_mins(5);

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

impl Session {
    pub(super) async fn upload(
        &self,
        upload: &Upload,
        sandbox: &SandboxId,
        caller: &Caller,
    ) -> Result<Outcome, Failure> {
        let (store, mut outcome) = (&self.services.store, Outcome::succeeded());
        if upload.file_ids.is_empty() && upload.files.is_empty() {
            outcome.url = Some(store.open_uploads(sandbox).await?);
            return Ok(outcome);
        }
        // Everything is checked before anything is written.
        let inline =
            upload.files.iter().map(|file| self.decode(file)).collect::<Result<Vec<_>, _>>()?;
        let mut stored_names = Vec::new();
        for id in &upload.file_ids {
            stored_names.push(store.file(id).await?.label.name);
        }
        check_distinct(
            stored_names
                .iter()
                .chain(upload.files.iter().map(|file| &file.name))
                .map(String::as_str),
        )?;

        let guest = self.guest(Start::FOR_FILES, caller).await?;
        let mut written = Vec::new();
        for id in &upload.file_ids {
            let file = store.file(id).await?;
            written.push(self.write(&guest, &file.label.name, file.size, file.body, caller).await?);
        }
        for (file, bytes) in upload.files.iter().zip(inline) {
            let size = bytes.len() as u64;
            written.push(
                self.write(&guest, &file.name, size, Body::Whole(bytes.into()), caller).await?,
            );
        }
        outcome.files = Some(written);
        Ok(outcome)
    }

    fn decode(&self, file: &InlineFile) -> Result<Vec<u8>, Failure> {
        let mut bytes = file.content.clone().into_bytes();
        if file.base64 {
            bytes.retain(|byte| !byte.is_ascii_whitespace());
            bytes = BASE64.decode(bytes).map_err(|error| {
                Failure::invalid(format!("the content of {:?} is not base64: {error}", file.name))
            })?;
        }
        if bytes.len() > self.services.settings.max_file_size.bytes() {
            return Err(
                notices::file_too_large(&self.services.settings).about(format!("{:?}", file.name))
            );
        }
        Ok(bytes)
    }

    async fn write(
        &self,
        guest: &Rc<Guest>,
        name: &str,
        size: u64,
        body: Body,
        caller: &Caller,
    ) -> Result<String, Failure> {
        let request = Request::put(format!("/files/{}", encoded(name))).header(FILE_SIZE, size);
        let written = self.transfer(guest, caller, guest.request_json(request, body)).await;
        written.map_err(|failure| failure.about(format!("{name:?} could not be written")))
    }

    pub(super) async fn export(&self, path: &str, caller: &Caller) -> Result<Outcome, Failure> {
        let guest = self.guest(Start::FOR_FILES, caller).await?;
        let exporting = async {
            let request = Request::get(format!("/files/{}", encoded(&guarded(path))));
            let response = guest.request(request, Body::empty()).await?;
            let name: String = header(&response, FILE_NAME)?;
            let name = percent_decode_str(&name).decode_utf8_lossy().replace('/', "_");
            let name = if check_file_name(&name).is_ok() { &name } else { "export" };
            if let skipped @ 1.. = header::<u64>(&response, FILES_SKIPPED)? {
                let message = format!(
                    "The archive leaves out {skipped} entries: pipes, devices, or links to something \
                     other than a file in the workspace."
                );
                caller.notice(Notice::new(NoticeKind::Truncated, message));
            }
            self.services
                .store
                .put_download(name, file_body(response)?)
                .await
                .map_err(Fault::Refused)
        };
        let exported = self.transfer(&guest, caller, exporting).await;
        let mut outcome = Outcome::succeeded();
        outcome.url = Some(
            exported.map_err(|failure| failure.about(format!("{path:?} cannot be exported")))?,
        );
        Ok(outcome)
    }

    async fn transfer<T>(
        &self,
        guest: &Rc<Guest>,
        caller: &Caller,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Failure> {
        let result =
            caller.unless_cancelled(self.services.runtime.deadline(TRANSFER_TIMEOUT, work)).await;
        let result = result.ok_or_else(|| Failure::refused("the call was cancelled"))?;
        let has_stalled = result.is_none();
        match result.unwrap_or_else(|| Err(Fault::Broken("the transfer stalled".to_owned()))) {
            Ok(value) => Ok(value),
            Err(Fault::Refused(failure)) if failure.kind == FailureKind::TooLarge => {
                Err(notices::file_too_large(&self.services.settings))
            }
            Err(fault) => {
                if has_stalled || matches!(fault, Fault::Undelivered(_)) || !guest.link.is_alive() {
                    self.lose(guest).await;
                }
                Err(fault.into())
            }
        }
    }
}

/// A path of nothing but dots would be resolved as part of the request's address.
fn guarded(path: &str) -> String {
    if matches!(path, "." | "..") { format!("{path}/") } else { path.to_owned() }
}
