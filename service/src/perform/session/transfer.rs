//! The deadline and the failures that all work on a guest's files shares.

use std::rc::Rc;
use std::time::Duration;

use sandbridge_protocol::{Failure, FailureKind};

use super::guest::{Fault, Guest};
use super::{Services, Session};
use crate::{Caller, notices};

/// A guest that stalls must not hold a call for ever.
const TRANSFER_TIMEOUT: Duration = Duration::from_mins(5);

/// For a transfer that no caller can cancel.
pub(super) async fn in_time<T>(
    services: &Services,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let result = services.runtime.deadline(TRANSFER_TIMEOUT, work).await;
    result.unwrap_or_else(|| Err(Failure::unknown("the transfer stalled")))
}

impl Session {
    pub(super) async fn transfer<T>(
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
