//! Uploads, streamed from the store to a guest.

use std::rc::Rc;

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};
use sandbridge_protocol::guest::Endpoint;
use sandbridge_protocol::{Failure, InlineFile, Outcome, Upload};

use super::Context;
use crate::check::check_distinct;
use crate::session::guest::Guest;
use crate::{Body, Settings, notices};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// One file or directory to upload.
struct Item<'a> {
    name: String,
    is_directory: bool,
    source: Source<'a>,
}

enum Source<'a> {
    /// The id of a stored file.
    Stored(&'a str),
    Inline(Vec<u8>),
}

pub async fn upload(context: &Context<'_>, upload: &Upload) -> Result<Outcome, Failure> {
    let items = checked_items(context, upload).await?;
    if items.is_empty() {
        let url = context.user_store.open_uploads(&context.sandbox.id).await?;
        return Ok(Outcome { url: Some(url), ..Outcome::succeeded() });
    }
    let guest = context.guest().await?;
    let mut written = Vec::new();
    for item in items {
        let path = write(context, &guest, item).await;
        written.push(path.map_err(|failure| notices::half_uploaded(failure, &written))?);
    }
    Ok(Outcome { files: Some(written), ..Outcome::succeeded() })
}

async fn checked_items<'a>(
    context: &Context<'_>,
    upload: &'a Upload,
) -> Result<Vec<Item<'a>>, Failure> {
    let mut items = Vec::new();
    for (is_directory, ids) in [(false, &upload.file_ids), (true, &upload.directory_ids)] {
        for id in ids {
            let name = context.user_store.file(id).await?.label.name;
            items.push(Item { name, is_directory, source: Source::Stored(id) });
        }
    }
    for file in &upload.files {
        let source = Source::Inline(decode(file, &context.services.settings)?);
        items.push(Item { name: file.name.clone(), is_directory: false, source });
    }
    check_distinct(items.iter().map(|item| item.name.as_str()))?;
    Ok(items)
}

fn decode(file: &InlineFile, settings: &Settings) -> Result<Vec<u8>, Failure> {
    let mut bytes = file.content.clone().into_bytes();
    if file.base64 {
        bytes.retain(|byte| !byte.is_ascii_whitespace());
        bytes = BASE64.decode(bytes).map_err(|error| {
            Failure::invalid(format!("the content of {:?} is not base64: {error}", file.name))
        })?;
    }
    if bytes.len() > settings.max_file_size.bytes() {
        return Err(notices::file_too_large(settings).about(format!("{:?}", file.name)));
    }
    Ok(bytes)
}

/// Writes `item` in the workspace, and returns its path there.
async fn write(
    context: &Context<'_>,
    guest: &Rc<Guest>,
    item: Item<'_>,
) -> Result<String, Failure> {
    let Item { name, is_directory, source } = item;
    let (size, body) = match source {
        Source::Stored(id) => {
            context.user_store.file(id).await.map(|file| (file.size, file.body))?
        }
        Source::Inline(bytes) => (bytes.len() as u64, Body::Whole(bytes.into())),
    };
    let endpoint = if is_directory { Endpoint::UploadDirectory } else { Endpoint::UploadFile };
    let sending = guest.send_file(endpoint(name.clone()), size, body);
    let written = context.guests.transfer(guest, context.caller, sending).await;
    written.map_err(|failure| failure.about(format!("{name:?} could not be written")))
}
