//! Finds which of several trees of processes is filling the disk.
//!
//! No counter shows that: `fallocate` writes nothing, and a process that wrote a lot may have finished writing.
//! So all the trees are paused, and each suspect in turn runs alone. The disk grows during the culprit's turn.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use crate::process::ProcessTree;

/// One search for the tree that is filling the disk. Dropping it resumes all the paused trees.
pub struct Trial {
    paused: Vec<Rc<ProcessTree>>,
    /// The trees that have not had their turns yet.
    suspects: VecDeque<Rc<ProcessTree>>,
    /// The tree that is running, and when its turn ends. `None` between turns.
    turn: Option<(Rc<ProcessTree>, Instant)>,
    turn_length: Duration,
}

pub enum Verdict {
    Guilty(Rc<ProcessTree>),
    /// No culprit was found: the disk has stopped growing, or grows less often than once in a turn.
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

    /// Advances the trial, and gives its verdict if it is over.
    /// `has_grown` is whether the disk grew since the last step.
    pub fn step(&mut self, has_grown: bool) -> Option<Verdict> {
        match self.turn.take() {
            Some((suspect, _)) if has_grown => return Some(Verdict::Guilty(suspect)),
            Some((suspect, until)) if Instant::now() < until && !suspect.living().is_empty() => {
                self.turn = Some((suspect, until));
            }
            Some((suspect, _)) => suspect.pause(),
            // Growth between turns is ignored, since it comes from writes that were already under way.
            None => {
                let Some(suspect) = self.suspects.pop_front() else { return Some(Verdict::Nobody) };
                // Pause again, to catch any process that was forked just as its parent was paused.
                self.pause_all();
                suspect.resume();
                self.turn = Some((suspect, Instant::now() + self.turn_length));
            }
        }
        None
    }

    /// Resumes the trees that `is_excused` accepts, which are being ended anyway, and drops them from the trial.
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
