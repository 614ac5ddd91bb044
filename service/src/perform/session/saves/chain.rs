//! The snapshots that are stored for one sandbox, as their keys describe them.
//!
//! Each save is one new object, so no key is written twice, and a save that fails changes nothing.
//! A snapshot's line is the snapshots that it builds on, from a whole one up to itself.

/// The most snapshots in a line. Restoring reads every one, so lines are kept short.
const LONGEST_LINE: usize = 32;
/// Changes that total less than this many bytes never cause a new whole snapshot.
const TRIFLE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Snapshot {
    /// The series that it belongs to. Beginning a new series sets the earlier snapshots aside.
    series: u32,
    /// The time at which it was taken. An id of 0 marks an empty snapshot that only begins a series.
    pub id: u64,
    pub parent: Option<u64>,
    pub size: u64,
}

impl Snapshot {
    pub fn name(&self) -> String {
        format!("{:04}-{:015}-{:015}", self.series, self.id, self.parent.unwrap_or(0))
    }

    fn parse(name: &str, size: u64) -> Option<Self> {
        let [series, id, parent] = name.split('-').collect::<Vec<_>>().try_into().ok()?;
        let parent = Some(parent.parse().ok()?).filter(|parent| *parent != 0);
        Some(Self { series: series.parse().ok()?, id: id.parse().ok()?, parent, size })
    }
}

/// All the stored snapshots of one sandbox, oldest first.
#[derive(Debug, Default)]
pub struct Chain(Vec<Snapshot>);

impl Chain {
    pub fn of<'a>(names: impl Iterator<Item = (&'a str, u64)>) -> Self {
        let mut all: Vec<_> =
            names.filter_map(|(name, size)| Snapshot::parse(name, size)).collect();
        all.sort_unstable();
        Self(all)
    }

    pub fn size(&self) -> u64 {
        self.0.iter().map(|snapshot| snapshot.size).sum()
    }

    pub fn newest(&self) -> Option<Snapshot> {
        self.0.iter().rfind(|snapshot| snapshot.id != 0).copied()
    }

    /// The newest line that is complete and includes none of the `damaged` snapshots.
    pub fn best_line(&self, damaged: &[Snapshot]) -> Vec<Snapshot> {
        let series = self.newest().map(|newest| newest.series);
        let ends = self.0.iter().rev().filter(|it| Some(it.series) == series && it.id != 0);
        let mut lines = ends.filter_map(|end| self.line(*end));
        lines.find(|line| line.iter().all(|it| !damaged.contains(it))).unwrap_or_default()
    }

    /// The snapshot that the next one should build on, usually the newest. A long line starts again from its whole
    /// snapshot. `None` calls for a new whole one, as when the changes have outgrown the last.
    pub fn next_parent(&self) -> Option<u64> {
        let line = self.line(self.newest().filter(|newest| newest.series == self.series())?)?;
        let (whole, changes) = line.split_first()?;
        if changes.iter().map(|change| change.size).sum::<u64>() > whole.size.max(TRIFLE) {
            return None;
        }
        Some(changes.last().filter(|_| line.len() < LONGEST_LINE).unwrap_or(whole).id)
    }

    /// The id for a snapshot that is taken at `now`.
    pub fn next_id(&self, now: u64) -> u64 {
        now.max(self.newest().map_or(0, |newest| newest.id) + 1)
    }

    pub fn next(&self, id: u64, parent: Option<u64>, size: u64) -> Snapshot {
        Snapshot { series: self.series(), id, parent, size }
    }

    /// The empty snapshot that begins a new series, or `None` if one has been begun since the newest snapshot.
    pub fn new_series(&self) -> Option<Snapshot> {
        let left = self.newest()?.series;
        (left == self.series()).then(|| Snapshot { series: left + 1, id: 0, parent: None, size: 0 })
    }

    /// The snapshots that would no longer be needed once `new` is stored.
    pub fn outdated_by(&self, new: Snapshot) -> Vec<Snapshot> {
        let line = self.line(new).unwrap_or_default();
        self.0.iter().filter(|it| it.series == new.series && !line.contains(it)).copied().collect()
    }

    pub fn add(&mut self, new: Snapshot) {
        let outdated = self.outdated_by(new);
        self.0.retain(|snapshot| !outdated.contains(snapshot));
        self.0.push(new);
    }

    fn series(&self) -> u32 {
        self.0.last().map_or(0, |last| last.series)
    }

    fn line(&self, end: Snapshot) -> Option<Vec<Snapshot>> {
        let mut line = vec![end];
        while let Snapshot { parent: Some(parent), id, .. } = line[0] {
            let is_parent =
                |it: &&Snapshot| (it.series, it.id) == (end.series, parent) && parent < id;
            line.insert(0, *self.0.iter().find(is_parent)?);
        }
        Some(line)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn save(chain: &mut Chain, size: u64) -> Snapshot {
        let parent = chain.next_parent();
        let new =
            chain.next(chain.next_id(0), parent, if parent.is_some() { size } else { 5 * TRIFLE });
        chain.add(new);
        new
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn all_that_is_stored_is_one_short_line(sizes in prop::collection::vec(0..TRIFLE / 2, 1..200)) {
            let mut chain = Chain::default();
            for size in sizes {
                let new = save(&mut chain, size);
                let names: Vec<_> = chain.0.iter().rev().map(|it| (it.name(), it.size)).collect();
                let line = Chain::of(names.iter().map(|(name, size)| (&**name, *size))).best_line(&[]);
                prop_assert!(line == chain.0 && line.last() == Some(&new));
                prop_assert!(line.len() <= LONGEST_LINE && chain.size() <= 11 * TRIFLE);
            }
        }
    }

    #[test]
    fn what_is_set_aside_outlasts_later_saves() {
        let mut chain = Chain::default();
        let stored = [1, 2, 3].map(|size| save(&mut chain, size));
        assert_eq!(chain.best_line(&[stored[1]]), stored[..1]);
        chain.add(chain.new_series().unwrap());
        assert_eq!(
            (chain.new_series(), chain.best_line(&[stored[2]])),
            (None, stored[..2].to_vec())
        );
        let new = save(&mut chain, 4);
        assert_eq!((chain.best_line(&[]), &chain.0[..3]), (vec![new], &stored[..]));
    }
}
