//! Remembers costly answers between requests, without remembering what was asked.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::RandomState;
use quick_cache::sync::Cache;

/// How many answers a memo holds. It drops those that are least asked for.
const CAPACITY: usize = 2048;

/// A bounded memo for a pure function. Each collector has its own.
///
/// A question is content, so only its fingerprint is held: 128 bits, under seeds that never leave the process. An
/// answer must hold no content, and be of a bounded size.
pub(crate) struct Memo<T> {
    seeds: [RandomState; 2],
    answers: Cache<Fingerprint, T>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint([u64; 2]);

impl<T: Clone> Default for Memo<T> {
    fn default() -> Self {
        Self { seeds: Default::default(), answers: Cache::new(CAPACITY) }
    }
}

impl<T: Clone> Memo<T> {
    /// `question` must hold all that its answer depends on.
    pub fn fingerprint(&self, question: impl Hash) -> Fingerprint {
        Fingerprint(self.seeds.each_ref().map(|seed| seed.hash_one(&question)))
    }

    pub fn get(&self, question: Fingerprint) -> Option<T> {
        self.answers.get(&question)
    }

    pub fn insert(&self, question: Fingerprint, answer: &T) {
        self.answers.insert(question, answer.clone());
    }

    pub fn answer(&self, question: impl Hash, work_out: impl FnOnce() -> T) -> T {
        let question = self.fingerprint(question);
        self.get(question).unwrap_or_else(|| {
            let answer = work_out();
            self.insert(question, &answer);
            answer
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_questions_gets_its_own_answers_and_bounded_room() {
        let memo = Memo::default();
        for number in (0..4 * CAPACITY).flat_map(|number| [number, number]) {
            assert_eq!(memo.answer("a".repeat(number), || number), number);
        }
        assert!((1..=CAPACITY).contains(&memo.answers.len()));
    }
}
