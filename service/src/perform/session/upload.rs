//! Uploads, streamed from the store to a guest.

use std::rc::Rc;

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};
use http::Request;
use sandbridge_protocol::guest::FILE_SIZE;
use sandbridge_protocol::{Failure, InlineFile, Outcome, SandboxId, Upload};

use super::guest::Guest;
use super::{Session, Start};
use crate::check::check_distinct;
use crate::store::{UserStore, encoded};
use crate::{Body, Caller, notices};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

struct Item<'a> {
    /// The guest's resource that takes it.
    resource: &'static str,
    name: String,
    source: Source<'a>,
}

enum Source<'a> {
    Stored(&'a str),
    Inline(Vec<u8>),
}

impl Session {
    pub(super) async fn upload(
        &self,
        upload: &Upload,
        sandbox: &SandboxId,
        user_store: &UserStore,
        caller: &Caller,
    ) -> Result<Outcome, Failure> {
        let items = self.checked_items(upload, user_store).await?;
        let mut outcome = Outcome::succeeded();
        if items.is_empty() {
            outcome.url = Some(user_store.open_uploads(sandbox).await?);
            return Ok(outcome);
        }
        let guest = self.guest(Start::FOR_FILES, caller).await?;
        let mut written = Vec::new();
        for item in items {
            let path = self.write(&guest, item, user_store, caller).await;
            written.push(path.map_err(|failure| notices::half_uploaded(failure, &written))?);
        }
        outcome.files = Some(written);
        Ok(outcome)
    }

    async fn checked_items<'a>(
        &self,
        upload: &'a Upload,
        user_store: &UserStore,
    ) -> Result<Vec<Item<'a>>, Failure> {
        let mut items = Vec::new();
        for (resource, ids) in [("files", &upload.file_ids), ("directories", &upload.directory_ids)]
        {
            for id in ids {
                let name = user_store.file(id).await?.label.name;
                items.push(Item { resource, name, source: Source::Stored(id) });
            }
        }
        for file in &upload.files {
            let source = Source::Inline(self.decode(file)?);
            items.push(Item { resource: "files", name: file.name.clone(), source });
        }
        check_distinct(items.iter().map(|item| item.name.as_str()))?;
        Ok(items)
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
        Item { resource, name, source }: Item<'_>,
        user_store: &UserStore,
        caller: &Caller,
    ) -> Result<String, Failure> {
        let (size, body) = match source {
            Source::Stored(id) => user_store.file(id).await.map(|file| (file.size, file.body))?,
            Source::Inline(bytes) => (bytes.len() as u64, Body::Whole(bytes.into())),
        };
        let request =
            Request::put(format!("/{resource}/{}", encoded(&name))).header(FILE_SIZE, size);
        let written = self.transfer(guest, caller, guest.request_json(request, body)).await;
        written.map_err(|failure| failure.about(format!("{name:?} could not be written")))
    }
}
