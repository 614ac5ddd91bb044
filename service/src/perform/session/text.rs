//! Reads and edits a file where it is, in the guest.

use http::Request;
use sandbridge_protocol::guest::{Content, Reading};
use sandbridge_protocol::{EditFile, Event, Failure, Image, Outcome, ReadFile};

use super::guest::Fault;
use super::{Session, Start};
use crate::{Body, Caller, notices};

impl Session {
    pub(super) async fn read_file(
        &self,
        file: &ReadFile,
        caller: &Caller,
    ) -> Result<Outcome, Failure> {
        let guest = self.guest(Start::FOR_FILES, caller).await?;
        let settings = &self.services.settings;
        let max_bytes = settings.max_output.bytes();
        let reading = async {
            let request = Body::json(&Reading { file: file.clone(), max_bytes });
            let reply = guest.request(Request::post("/reads"), request).await?.into_body();
            // JSON can take six bytes for one.
            let longest = max_bytes.saturating_mul(6).max(Image::MAX_DATA).saturating_add(200);
            let mut outcome = Outcome::succeeded();
            match reply.read_json(longest as u64).await? {
                Content::Text(excerpt) if excerpt.text.len() <= max_bytes => {
                    let first = file.offset.unwrap_or(1).max(1);
                    outcome.notices = notices::about_excerpt(&excerpt, first, settings);
                    outcome.content = Some(excerpt.text);
                }
                Content::Picture(image)
                    if image.data.len() <= Image::MAX_DATA && image.is_genuine() =>
                {
                    caller.events.emit(Event::Image(image));
                }
                _ => return Err(Fault::broken("it sent what no file could have given")),
            }
            Ok(outcome)
        };
        let read = self.transfer(&guest, caller, reading).await;
        read.map_err(|failure| failure.about(format!("{:?} cannot be read", file.path)))
    }

    pub(super) async fn edit_file(
        &self,
        edit: &EditFile,
        caller: &Caller,
    ) -> Result<Outcome, Failure> {
        let guest = self.guest(Start::FOR_FILES, caller).await?;
        let editing = guest.request_json(Request::post("/edits"), Body::json(edit));
        let written = self.transfer(&guest, caller, editing).await;
        let written = written
            .map_err(|failure| failure.about(format!("{:?} cannot be edited", edit.path)))?;
        let mut outcome = Outcome::succeeded();
        outcome.files = Some(vec![written]);
        Ok(outcome)
    }
}
