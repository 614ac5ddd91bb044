//! Exports, streamed from a guest to the store.

use percent_encoding::percent_decode_str;
use sandbridge_protocol::guest::{Endpoint, FILE_NAME, FILES_SKIPPED};
use sandbridge_protocol::{Export, Failure, Outcome};

use super::Context;
use crate::check::check_file_name;
use crate::session::guest::{file_body, header};
use crate::{Body, notices};

pub async fn export(context: &Context<'_>, export: &Export) -> Result<Outcome, Failure> {
    let guest = context.guest().await?;
    let exporting = async {
        let response = guest.request(Endpoint::Export, Body::json(export)).await?;
        let name: String = header(&response, FILE_NAME)?;
        let name = percent_decode_str(&name).decode_utf8_lossy().replace('/', "_");
        let name = if check_file_name(&name).is_ok() { &name } else { "export" };
        if let skipped @ 1.. = header(&response, FILES_SKIPPED)? {
            context.caller.notice(notices::left_out_of_archive(skipped));
        }
        Ok(context.user_store.put_download(name, file_body(response)?).await)
    };
    let url = context.guests.transfer(&guest, context.caller, exporting).await.flatten();
    let url =
        url.map_err(|failure| failure.about(format!("{:?} cannot be exported", export.path)))?;
    Ok(Outcome { url: Some(url), ..Outcome::succeeded() })
}
