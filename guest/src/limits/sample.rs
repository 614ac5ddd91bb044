//! The sandbox's processes at one moment. Two samples show which have run in between.

use std::io;
use std::rc::Rc;

use crate::process::{Process, ProcessTree, Processes};

/// The sandbox's processes at one moment, grouped by the tree that each belongs to.
#[derive(Default)]
pub struct ProcessSample {
    pub families: Vec<Family>,
}

/// One process tree, with the processes that it had when the sample was taken.
pub struct Family {
    pub tree: Rc<ProcessTree>,
    pub members: Vec<Process>,
    /// Each member's id and processor time. `None` if any is unknown.
    times: Option<Vec<(i32, u64)>>,
}

impl Family {
    pub fn tasks(&self) -> u64 {
        self.members.iter().map(|member| member.threads).sum()
    }
}

impl ProcessSample {
    pub fn take(processes: &Processes) -> io::Result<Self> {
        let table = processes.table();
        if !table.is_real() {
            return Err(io::Error::other("the table of processes cannot be read"));
        }
        let family = |tree: Rc<ProcessTree>| {
            let members = tree.members(&table);
            let times =
                members.iter().map(|member| Some((member.id, member.exact_time()?))).collect();
            Family { tree, members, times }
        };
        Ok(Self { families: processes.trees().into_iter().map(family).collect() })
    }

    pub fn everyone(&self) -> impl Iterator<Item = &Process> {
        self.families.iter().flat_map(|family| &family.members)
    }

    pub fn largest(&self) -> Option<(&Rc<ProcessTree>, &Process)> {
        let each = self
            .families
            .iter()
            .flat_map(|family| family.members.iter().map(|member| (&family.tree, member)));
        each.max_by_key(|(_, process)| process.resident)
    }

    /// The trees that have run code and still have processes.
    pub fn at_work(&self) -> impl DoubleEndedIterator<Item = &Rc<ProcessTree>> {
        let families = self.families.iter().filter(|family| !family.members.is_empty());
        families.map(|family| &family.tree).filter(|tree| tree.has_run_code.get())
    }

    /// Whether `tree` has certainly not run since `earlier`.
    pub fn has_slept_since(&self, earlier: &Self, tree: &Rc<ProcessTree>) -> bool {
        self.times(tree).is_some() && self.times(tree) == earlier.times(tree)
    }

    fn times(&self, tree: &Rc<ProcessTree>) -> Option<&[(i32, u64)]> {
        self.families.iter().find(|family| Rc::ptr_eq(&family.tree, tree))?.times.as_deref()
    }
}
