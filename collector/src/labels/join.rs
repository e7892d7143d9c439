//! Looks any number of ids up in the store, with one scan for each kind of id. It is a sort-merge join.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::io;

use callgauge_model::{IdKind, RunIndex, RunPlace};
use foldhash::fast::RandomState;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::error::StoreError;
use super::sorter::Sorter;

/// The words of the prefilter, which has 8 MB. With three million labels it still stops nine other ids in ten.
const PREFILTER_WORDS: usize = 1 << 20;

/// An id that the store has.
#[derive(Clone, Serialize, Deserialize)]
pub struct Match {
    pub id: String,
    pub place: RunPlace,
}

pub struct Join {
    /// The number of each question, by the digest of its id.
    questions: Sorter<u64>,
    /// The ids that exist, by their digests.
    existing: Sorter<Match>,
    kinds: BTreeSet<IdKind>,
    /// A bit for each id that is asked for. It keeps the rest of a large store out of the sort.
    prefilter: Vec<u64>,
    hasher: RandomState,
}

impl Default for Join {
    fn default() -> Self {
        let (questions, existing, kinds, hasher) = Default::default();
        Self { questions, existing, kinds, prefilter: vec![0; PREFILTER_WORDS], hasher }
    }
}

impl Join {
    pub fn ask(&mut self, question: u64, kind: IdKind, id: &str) -> io::Result<()> {
        let (word, bit) = self.bit_of(id);
        self.prefilter[word] |= bit;
        self.kinds.insert(kind);
        self.questions.push(digest(kind, id), &question)
    }

    /// Makes an id count as stored.
    pub fn add(&mut self, kind: IdKind, id: &str, place: RunPlace) -> io::Result<()> {
        self.existing.push(digest(kind, id), &Match { id: id.into(), place })
    }

    /// Gives the match of each question that has one, keyed by the question's number.
    pub async fn answers(mut self, index: &impl RunIndex) -> Result<Sorter<Match>, StoreError> {
        for kind in self.kinds.clone() {
            let (mut added, mut last) = (Ok(()), String::new());
            let mut visit = |id: &str, place: &dyn Fn() -> RunPlace| {
                let (word, bit) = self.bit_of(id);
                if self.prefilter[word] & bit != 0 && id != last && added.is_ok() {
                    added = self.add(kind, id, place());
                    id.clone_into(&mut last);
                }
            };
            index.scan(kind, &mut visit).await.map_err(StoreError::index)?;
            added?;
        }
        Ok(self.merge()?)
    }

    fn merge(&mut self) -> io::Result<Sorter<Match>> {
        let mut answers = Sorter::default();
        let (mut existing, mut current) = (self.existing.sorted(), None::<(u128, Match)>);
        for question in self.questions.sorted() {
            let (wanted, question) = question?;
            if current.as_ref().is_none_or(|(digest, _)| *digest < wanted) {
                current = existing.by_ref().filter_ok(|(digest, _)| *digest >= wanted).next().transpose()?;
            }
            match &current {
                Some((digest, found)) if *digest == wanted => answers.push(question.into(), found)?,
                Some(_) => {}
                None => break,
            }
        }
        Ok(answers)
    }

    fn bit_of(&self, id: &str) -> (usize, u64) {
        let hash = self.hasher.hash_one(id);
        ((hash >> 6) as usize % PREFILTER_WORDS, 1 << (hash % 64))
    }
}

fn digest(kind: IdKind, id: &str) -> u128 {
    let hash = blake3::Hasher::new().update(&[kind as u8]).update(id.as_bytes()).finalize();
    u128::from_le_bytes(hash.as_bytes().as_chunks::<16>().0[0])
}
