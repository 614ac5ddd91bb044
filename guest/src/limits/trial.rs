//! Finds which tree of processes is filling the disk.
//!
//! No counter says so: `fallocate` writes nothing, and a process that wrote a lot may have finished.
//! So all suspects are paused, and each in turn runs alone. The disk grows in the culprit's turn.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use crate::process::Tree;

/// Dropping it resumes them all.
pub struct Trial {
    /// In the order of their turns.
    suspects: Vec<Rc<Tree>>,
    next: usize,
    /// The one that is running, and until when. Between turns, none is.
    turn: Option<(Rc<Tree>, Instant)>,
    turn_length: Duration,
}

pub enum Verdict {
    Guilty(Rc<Tree>),
    /// The disk has stopped growing, or grows more seldom than a turn lasts.
    Nobody,
}

impl Trial {
    pub fn begin(suspects: Vec<Rc<Tree>>, turn_length: Duration) -> Self {
        let trial = Self { suspects, next: 0, turn: None, turn_length };
        trial.pause_all();
        trial
    }

    fn pause_all(&self) {
        self.suspects.iter().for_each(|suspect| suspect.pause());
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
                // Any that were forked at the last moment.
                self.pause_all();
                let Some(suspect) = self.suspects.get(self.next) else {
                    return Some(Verdict::Nobody);
                };
                suspect.resume();
                self.turn = Some((Rc::clone(suspect), Instant::now() + self.turn_length));
                self.next += 1;
            }
        }
        None
    }

    /// Lets those go that are being ended anyway.
    pub fn excuse(&mut self, is_excused: impl Fn(&Rc<Tree>) -> bool) {
        while let Some(index) = self.suspects.iter().position(&is_excused) {
            self.suspects.remove(index).resume();
            self.next -= usize::from(index < self.next);
        }
        self.turn.take_if(|(suspect, _)| is_excused(suspect));
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.suspects.iter().for_each(|suspect| suspect.resume());
    }
}
