//! Seals open segments into their day's partition, and makes the roll-ups of sealed ones. `seal_plan.rs` says which.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use itertools::Itertools;

use super::rewrite::Cut;
use super::seal_plan::{Extent, REST, SealPlan, Step};
use super::state::{Compaction, Mode};
use crate::layout::{SEALED, new_stem};
use crate::segment::{Segment, concatenate, roll_up};
use crate::{Error, Result, lock};

impl Compaction<'_> {
    pub(super) fn seal_plan(&self) -> SealPlan<'_> {
        SealPlan {
            manifest: &self.manifest,
            sizes: self.storage.sizes,
            versions: &self.versions,
            expiry: self.expiry(),
        }
    }

    /// Seals until nothing is left to do. Nothing depends on it, so on a full disk it gives way to the other steps.
    pub(super) async fn seal(&mut self, extent: Extent) -> Result<()> {
        let (storage, now) = (self.storage, self.clock.start);
        while self.mode == Mode::Commit
            && lock(&storage.seen.sealing).paused_until.is_none_or(|until| until <= now)
            && let Some(step) = self.seal_plan().next_step(extent, now)
        {
            let number = self.manifest.number + 1;
            let stems = [new_stem(SEALED, number)?, new_stem(SEALED, number)?];
            let Err(error) = self.take_step(step, stems.clone()).await else { continue };
            storage.seen.left_files.store(true, Ordering::SeqCst);
            let Error::Full { .. } = error else { return Err(error) };
            lock(&storage.seen.sealing).paused_until = Some(now.plus(REST));
            if storage.latest_manifest().await?.number < number {
                let names = storage.backend().list(SEALED).await?.into_iter().map(|file| file.name);
                storage.delete(names.filter(|name| stems.iter().any(|stem| name.starts_with(stem)))).await?;
            }
            // The compaction starts again from the stored manifest.
            return Err(Error::Superseded);
        }
        Ok(())
    }

    async fn take_step(&mut self, step: Step, [stem, roll_up_stem]: [String; 2]) -> Result<()> {
        let files = Arc::new(self.storage.files.for_one_pass());
        let at = match step {
            Step::Sort(batch) => return self.rewrite(batch, Cut::AtBusyDays).await,
            Step::RollUp(at) => at,
            Step::Concatenate(day, sources) => {
                let segments: Vec<&Segment> = sources.iter().map(|at| &*self.manifest.segments[*at]).collect_vec();
                let sealed = concatenate(&files, &segments, stem, day).await?;
                sources.into_iter().for_each(|at| self.manifest.segment_mut(at).delete_all());
                self.manifest.segments.push(Arc::new(sealed));
                self.manifest.segments.len() - 1
            }
        };
        let rolled = roll_up(&files, &self.manifest.segments[at], self.deriver, roll_up_stem, self.clock.start).await?;
        self.replaced_roll_ups.extend(self.manifest.segment_mut(at).roll_ups.replace(rolled));
        self.commit(&[]).await
    }
}
