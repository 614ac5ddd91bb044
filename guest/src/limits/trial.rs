//! Finds which of several trees of processes is filling the disk.
//!
//! No counter says so: `fallocate` writes nothing, and a process that wrote a lot may have finished.
//! So all are paused, and each suspect in turn runs alone. The disk grows in the culprit's turn.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use crate::process::ProcessTree;

/// Dropping it resumes them all.
pub struct Trial {
    paused: Vec<Rc<ProcessTree>>,
    /// Those that have yet to have their turns.
    suspects: VecDeque<Rc<ProcessTree>>,
    /// The one that is running, and until when. Between turns, none is.
    turn: Option<(Rc<ProcessTree>, Instant)>,
    turn_length: Duration,
}

pub enum Verdict {
    Guilty(Rc<ProcessTree>),
    /// The disk has stopped growing, or grows more seldom than a turn lasts.
    Nobody,
}

impl Trial {
    pub fn begin(
        everyone: Vec<Rc<ProcessTree>>,
        suspects: Vec<Rc<ProcessTree>>,
        turn_length: Duration,
    ) -> Self {
        let trial = Self { paused: everyone, suspects: suspects.into(), turn: None, turn_length };
        trial.pause_all();
        trial
    }

    /// `has_grown` is since the last step.
    pub fn step(&mut self, has_grown: bool) -> Option<Verdict> {
        match self.turn.take() {
            Some((suspect, _)) if has_grown => return Some(Verdict::Guilty(suspect)),
            Some((suspect, until)) if Instant::now() < until && !suspect.living().is_empty() => {
                self.turn = Some((suspect, until));
            }
            Some((suspect, _)) => suspect.pause(),
            // What grew between turns was already on its way.
            None => {
                let Some(suspect) = self.suspects.pop_front() else { return Some(Verdict::Nobody) };
                // Any that were forked at the last moment.
                self.pause_all();
                suspect.resume();
                self.turn = Some((suspect, Instant::now() + self.turn_length));
            }
        }
        None
    }

    /// Lets those go that are being ended anyway.
    pub fn excuse(&mut self, is_excused: impl Fn(&Rc<ProcessTree>) -> bool) {
        self.paused.extract_if(.., |tree| is_excused(tree)).for_each(|tree| tree.resume());
        self.suspects.retain(|suspect| !is_excused(suspect));
        self.turn.take_if(|(suspect, _)| is_excused(suspect));
    }

    fn pause_all(&self) {
        self.paused.iter().for_each(|tree| tree.pause());
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.paused.iter().for_each(|tree| tree.resume());
    }
}
