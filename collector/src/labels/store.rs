//! Stores a checked file: finds the runs that its labels name, and writes the labels a chunk at a time.

use std::io;

use callgauge_model::counts::counted;
use callgauge_model::{IdKind, Label, RunIndex, RunPlace, Time, TraceId};
use callgauge_store::{Batch, Store, StoredIds};
use itertools::Itertools;

use super::batch::Matched;
use super::error::StoreError;
use super::join::Join;
use super::rows::LabelFile;
use super::sorter::Sorter;
use super::tools::Tools;
use crate::privacy::Privacy;

/// How many short labels are written at once.
const CHUNK: usize = 20_000;
/// A label counts once more for each time that it names this many tools and arguments.
const NAMES_A_LABEL: usize = 4;
/// A question's number is made of the label's number, the kind of id, and this many bits for the form of the id.
const FORM_BITS: u32 = 16;

/// What labels are compared with, and where they go.
pub struct Target<'a, Index> {
    pub store: &'a Store,
    pub privacy: &'a Privacy,
    pub index: &'a Index,
    pub forms: &'a StoredIds,
}

impl<Index: RunIndex> Target<'_, Index> {
    /// Stores a file's labels, which are durable on return. It gives notes on the labels that match no run, and on the
    /// tools that were never seen. Neither the file's size nor the store's changes the memory that it takes.
    pub async fn store(&self, file: LabelFile, now: Time) -> Result<Vec<String>, StoreError> {
        let (mut labels, notes) = self.compare(file, now).await?;
        let (mut batch, mut size) = (Batch::default(), 0);
        for label in labels.sorted() {
            let (_, label) = label.map_err(StoreError::interrupted)?;
            size += 1 + label.stated.names() / NAMES_A_LABEL;
            label.add_to(&mut batch, self.privacy);
            if size >= CHUNK {
                self.store.writer().append(std::mem::take(&mut batch)).await.map_err(StoreError::interrupted)?;
                size = 0;
            }
        }
        self.store.writer().append(batch).await.map_err(StoreError::interrupted)?;
        Ok(notes)
    }

    /// Gives the notes, and the labels in the order of their runs' starts. In that order each chunk touches few
    /// segments, however the file was sorted.
    async fn compare(&self, mut file: LabelFile, now: Time) -> Result<(Sorter<Matched>, Vec<String>), StoreError> {
        let mut tools = Tools::new(self.index.tools().await.map_err(StoreError::index)?);
        let (join, labels_tasks) = self.ask(&mut file)?;
        let mut answers = join.answers(self.index).await?;
        let (mut answers, mut labels) = (answers.sorted().peekable(), Sorter::default());
        let mut unmatched = Unmatched { labels_tasks, ..Unmatched::default() };
        for label in file.labels.sorted() {
            let (number, mut stated) = label?;
            stated.tools_mut().for_each(|tool| tools.mend_letter_case(tool));
            let mut answer = |kind| {
                let (first, mut found) = (u128::from(question(number, kind) >> FORM_BITS), None);
                while let Some(next) = answers.next_if(|next| !matches!(next, Ok((at, _)) if at >> FORM_BITS > first)) {
                    found = found.or(Some(next?.1));
                }
                io::Result::Ok(found)
            };
            let (run, task) = (answer(IdKind::Run)?, answer(IdKind::Task)?);
            // Each label is a nanosecond later than the one above it, so that the lower line wins.
            let matched = Matched { stated, nanos: now.0 + number as i64, run, task };
            let screened = matched.screen(self.privacy);
            tools.note_unseen(matched.stated.line, &screened);
            unmatched.note(number as u64, &matched, &screened)?;
            labels.push(matched.run.as_ref().map_or(0, |run| run.place.start.max(0) as u128), &matched)?;
        }
        let mut notes = tools.notes_on_mended();
        notes.extend(unmatched.notes(self.index).await?);
        notes.extend(tools.notes_on_unseen());
        Ok((labels, notes))
    }

    /// Asks for each form of each id, the likeliest first. It also says whether any label is a task's own.
    fn ask(&self, file: &mut LabelFile) -> io::Result<(Join, bool)> {
        let (mut join, mut labels_tasks) = (Join::default(), false);
        for label in file.labels.sorted() {
            let (number, stated) = label?;
            labels_tasks |= stated.run_id.is_none();
            for (kind, id) in [(IdKind::Run, stated.run_id), (IdKind::Task, stated.task_id)] {
                for (question, form) in (question(number, kind)..).zip(id.iter().flat_map(|id| self.forms.of(id))) {
                    join.ask(question, kind, &form)?;
                }
            }
        }
        Ok((join, labels_tasks))
    }
}

/// The number of the first question about a label's run or task.
fn question(label: u128, kind: IdKind) -> u64 {
    (2 * label as u64 + u64::from(kind == IdKind::Task)) << FORM_BITS
}

/// The labels that match no run's id and no task's.
#[derive(Default)]
struct Unmatched {
    /// The line of each, its id, and whether that is a task's.
    labels: Sorter<(usize, String, bool)>,
    /// Their second chance. The id of any of its traces names a run too, and a run's label may give it the task.
    join: Join,
    labels_tasks: bool,
}

impl Unmatched {
    fn note(&mut self, number: u64, matched: &Matched, label: &Label) -> io::Result<()> {
        if let (Some(_), Some(task), true) = (&label.run_id, &label.task_id, self.labels_tasks) {
            self.join.add(IdKind::Task, task, RunPlace::default())?;
        }
        let (id, of_task) = match (&label.run_id, &label.task_id) {
            (Some(run), _) if matched.run.is_none() => (run, false),
            (None, Some(task)) if matched.task.is_none() => (task, true),
            _ => return Ok(()),
        };
        if of_task || id.parse::<TraceId>().is_ok() {
            self.join.ask(number, if of_task { IdKind::Task } else { IdKind::Trace }, id)?;
        }
        self.labels.push(number.into(), &(matched.stated.line, id.to_string(), of_task))
    }

    async fn notes(mut self, index: &impl RunIndex) -> Result<Vec<String>, StoreError> {
        let mut answers = self.join.answers(index).await?;
        let (mut answered, mut notes, mut count) = (answers.sorted().map_ok(|(number, _)| number), Vec::new(), 0);
        let mut next_answered = answered.next().transpose()?;
        for label in self.labels.sorted() {
            let (number, (line, id, of_task)) = label?;
            if next_answered == Some(number) {
                next_answered = answered.next().transpose()?;
                continue;
            }
            count += 1;
            if notes.len() < super::tools::NOTED {
                let kind = if of_task { IdKind::Task } else { IdKind::Run };
                let nearest = index.did_you_mean(kind, &id).await.map_err(StoreError::index)?;
                notes.push(format!("line {line}: no run has the {kind} `{id}`{nearest}"));
            }
        }
        notes.extend((count > 0).then(|| format!("Kept {} for runs that may still arrive.", counted(count, "label"))));
        Ok(notes)
    }
}
