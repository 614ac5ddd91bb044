//! The deadline and the error handling that all operations on a guest's files share.

use std::rc::Rc;

use sandbridge_protocol::{Failure, FailureKind};

use super::Guests;
use crate::session::guest::{Fault, Guest};
use crate::session::services::TRANSFER_TIMEOUT;
use crate::{Caller, notices};

impl Guests {
    /// Awaits `work` on `guest`'s files, unless the call is cancelled. A guest that stalls or has died is destroyed.
    pub async fn transfer<T>(
        &self,
        guest: &Rc<Guest>,
        caller: &Caller,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Failure> {
        let in_time = self.services.runtime.deadline(TRANSFER_TIMEOUT, work);
        match caller.unless_cancelled(in_time).await {
            None => Err(Failure::refused("the call was cancelled")),
            Some(None) => {
                self.lose(guest).await;
                Err(Fault::broken("the transfer stalled").into())
            }
            Some(Some(Ok(value))) => Ok(value),
            Some(Some(Err(Fault::Refused(failure)))) if failure.kind == FailureKind::TooLarge => {
                Err(notices::file_too_large(&self.services.settings))
            }
            Some(Some(Err(fault))) => {
                if matches!(fault, Fault::Undelivered(_)) || !guest.link.is_alive() {
                    self.lose(guest).await;
                }
                Err(fault.into())
            }
        }
    }
}
