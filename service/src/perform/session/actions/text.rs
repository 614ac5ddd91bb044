//! Reads and edits a file where it is, in the guest.

use sandbridge_protocol::guest::{Content, Endpoint, Picture, Reading};
use sandbridge_protocol::{EditFile, Event, Failure, Image, Outcome, ReadFile};

use super::Context;
use crate::session::guest::Fault;
use crate::{Body, notices};

pub async fn read(context: &Context<'_>, file: &ReadFile) -> Result<Outcome, Failure> {
    let guest = context.guest().await?;
    let settings = &context.services.settings;
    let max_bytes = settings.max_output().bytes();
    let reading = async {
        let request =
            Body::json(&Reading { file: file.clone(), max_bytes, budget: context.budget });
        let reply = guest.request(Endpoint::ReadFile, request).await?.into_body();
        // JSON escapes can turn one byte into six.
        let longest = max_bytes.saturating_mul(6).max(Image::MAX_DATA).saturating_add(200);
        let mut outcome = Outcome::succeeded();
        match reply.read_json(longest as u64).await? {
            Content::Text(excerpt) if excerpt.text.len() <= max_bytes => {
                let first = file.offset.unwrap_or(1).max(1);
                outcome.notices = notices::about_excerpt(&excerpt, first);
                outcome.content = Some(excerpt.text);
            }
            Content::Picture(Picture { image, real_size, shown_size })
                if image.data.len() <= Image::MAX_DATA && image.is_genuine() =>
            {
                outcome.notices.extend(notices::scaled(real_size, shown_size));
                context.caller.events.emit(Event::Image(image));
            }
            _ => return Err(Fault::broken("it sent what no file could have given")),
        }
        Ok(outcome)
    };
    let read = context.guests.transfer(&guest, context.caller, reading).await;
    read.map_err(|failure| failure.about(format!("{:?} cannot be read", file.path)))
}

pub async fn edit(context: &Context<'_>, edit: &EditFile) -> Result<Outcome, Failure> {
    let guest = context.guest().await?;
    let editing = guest.call(Endpoint::EditFile, Body::json(edit));
    let written = context.guests.transfer(&guest, context.caller, editing).await;
    let written =
        written.map_err(|failure| failure.about(format!("{:?} cannot be edited", edit.path)))?;
    Ok(Outcome { files: Some(vec![written]), ..Outcome::succeeded() })
}
