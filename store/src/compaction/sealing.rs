//! Seals open segments into their day's partition, and makes the roll-ups of sealed ones. `seal_plan.rs` says which.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use itertools::Itertools;

use super::rewrite::Cut;
use super::seal_plan::{Extent, REST, SealPlan, Step};
use super::state::{Compaction, Mode};
use crate::layout::{SEALED, new_stem};
use crate::segment::{Day, Segment, concatenate, roll_up};
use crate::sweep::Sweep;
use crate::{Error, Result, lock};

impl Compaction<'_> {
    pub(super) fn seal_plan(&self) -> SealPlan<'_> {
        SealPlan {
            manifest: &self.manifest,
            sizes: self.storage.sizes,
            versions: &self.versions,
            expiry: self.expiry(),
            broken: lock(&self.storage.files.broken).clone(),
        }
    }

    /// Seals until nothing is left to do. Nothing depends on it, so on a full disk it gives way to the other steps.
    pub(super) async fn seal(&mut self, extent: Extent) -> Result<()> {
        let (storage, now) = (self.storage, self.clock.start);
        while self.mode == Mode::Commit
            && lock(&storage.seen.sealing).paused_until.is_none_or(|until| until <= now)
            && let Some(step) = self.seal_plan().next_step(extent, now)
        {
            match self.take_step(step).await {
                Err(Error::Full { .. }) => {
                    lock(&storage.seen.sealing).paused_until = Some(now.plus(REST));
                    // The compaction starts again from the stored manifest.
                    return Err(Error::Superseded);
                }
                result => result?,
            }
        }
        Ok(())
    }

    /// Takes one step. Its files are large, so if it fails it does not leave them to the next full sweep.
    async fn take_step(&mut self, step: Step) -> Result<()> {
        let (storage, number) = (self.storage, self.manifest.number + 1);
        let stems = [new_stem(SEALED, number)?, new_stem(SEALED, number)?];
        let written = match step {
            Step::Sort(batch) => return self.rewrite(batch, Cut::AtBusyDays).await,
            Step::RollUp(at) => self.roll_up(at, &stems[1]).await,
            Step::Concatenate(day, sources) => self.concatenate(day, sources, &stems).await,
        };
        let was_tried = written.is_ok();
        let Err(error) = (if was_tried { self.commit(&[]).await } else { written }) else { return Ok(()) };
        storage.seen.left_files.store(true, Ordering::SeqCst);
        let latest = storage.latest_manifest().await?;
        if latest.number >= number {
            storage.sweep(&latest, self.clock.start, Sweep::Full).await?;
        } else if !was_tried || matches!(error, Error::Full { .. }) {
            let names = storage.backend().list(SEALED).await?.into_iter().map(|file| file.name);
            storage.delete(names.filter(|name| stems.iter().any(|stem| name.starts_with(stem)))).await?;
        }
        Err(error)
    }

    async fn concatenate(&mut self, day: Day, sources: Vec<usize>, [stem, roll_up_stem]: &[String; 2]) -> Result<()> {
        let segments: Vec<&Segment> = sources.iter().map(|at| &*self.manifest.segments[*at]).collect_vec();
        let sealed = concatenate(&Arc::new(self.storage.files.for_one_pass()), &segments, stem.clone(), day).await?;
        sources.into_iter().for_each(|at| self.manifest.segment_mut(at).delete_all());
        self.manifest.segments.push(Arc::new(sealed));
        self.roll_up(self.manifest.segments.len() - 1, roll_up_stem).await
    }

    async fn roll_up(&mut self, at: usize, stem: &str) -> Result<()> {
        let (files, segment) = (Arc::new(self.storage.files.for_one_pass()), &self.manifest.segments[at]);
        let rolled = roll_up(&files, segment, self.deriver, stem.into(), self.clock.start).await?;
        self.replaced_roll_ups.extend(self.manifest.segment_mut(at).roll_ups.replace(rolled));
        Ok(())
    }
}
