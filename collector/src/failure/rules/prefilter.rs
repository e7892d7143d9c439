//! The prefilter keeps ordinary text away from the regular expressions.
//!
//! It works out each rule's keywords from the rule's own expressions: literals of which every match must hold one.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use itertools::Itertools;
use memchr::memmem;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind};

/// A bit for each rule of a set.
type RuleBits = u128;

pub struct Prefilter {
    /// Each keyword, with the number of its rule.
    keywords: Vec<(Vec<u8>, usize)>,
    /// The rules that have no keywords, and so are tried on every text.
    always: RuleBits,
    any_case: AhoCorasick,
    usual_cases: OnceLock<AhoCorasick>,
}

impl Prefilter {
    pub fn new<'r>(rules: impl Iterator<Item = &'r [String]>) -> Self {
        let (mut keywords, mut always) = (Vec::new(), 0);
        for (number, expressions) in rules.enumerate() {
            assert!(number < RuleBits::BITS as usize, "a set has too many rules");
            let parse = |source: &String| {
                let mut parser = ParserBuilder::new().unicode(false).utf8(false).build();
                parser.parse(source).expect("built-in rules are valid")
            };
            match of_each(&expressions.iter().map(parse).collect_vec()) {
                Some(words) => keywords.extend(words.into_iter().unique().map(|word| (word, number))),
                None => always |= 1 << number,
            }
        }
        let mut builder = AhoCorasick::builder();
        builder.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA));
        let any_case = builder.build(keywords.iter().map(|(word, _)| word)).expect("the keywords are few");
        Self { keywords, always, any_case, usual_cases: OnceLock::new() }
    }

    /// The numbers of the rules that may match, in order.
    pub fn candidates(&self, text: &str) -> impl Iterator<Item = usize> + use<> {
        let found = self.any_case.find_overlapping_iter(text).map(|found| self.keywords[found.pattern()].1);
        let mut left = found.fold(self.always, |rules, number| rules | 1 << number);
        std::iter::from_fn(move || {
            let number = left.trailing_zeros();
            left &= left.checked_sub(1)?;
            Some(number as usize)
        })
    }

    /// Where keywords stand as their rule writes them, with a capital or in capitals.
    ///
    /// Spelling these cases out lets the search use vector instructions, as long as the keywords are few.
    pub fn positions(&self, text: &str) -> impl Iterator<Item = usize> {
        let searcher = self.usual_cases.get_or_init(|| {
            assert!(self.always == 0, "each rule of a set that is searched for needs keywords");
            // A keyword that holds another adds nothing.
            let words = || self.keywords.iter().map(|(word, _)| word);
            let needed =
                words().filter(|word| !words().any(|part| part != *word && memmem::find(word, part).is_some()));
            // Without its first letter, a keyword is found with a capital too.
            let stems = needed.map(|word| &word[usize::from(word.len() > 3 && word[0].is_ascii_alphabetic())..]);
            let spellings = stems.flat_map(|stem| [stem.to_vec(), stem.to_ascii_uppercase()]).unique();
            let mut builder = AhoCorasick::builder();
            builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::DFA));
            builder.build(spellings).expect("the keywords are few")
        });
        searcher.find_iter(text).map(|found| found.start())
    }
}

/// The keywords of an expression, or `None` if it can match without any.
fn keywords(expression: &Hir) -> Option<Vec<Vec<u8>>> {
    match expression.kind() {
        HirKind::Literal(literal) if literal.0.len() > 1 => Some(vec![literal.0.to_vec()]),
        HirKind::Capture(group) => keywords(&group.sub),
        HirKind::Repetition(repetition) if repetition.min > 0 => keywords(&repetition.sub),
        HirKind::Alternation(branches) => of_each(branches),
        // Any one part will do. A capturing group is the author's choice; otherwise, longer words are rarer.
        HirKind::Concat(parts) => (parts.iter().filter_map(|part| Some((part, keywords(part)?))))
            .max_by_key(|(part, words)| (matches!(part.kind(), HirKind::Capture(_)), words.iter().map(Vec::len).min()))
            .map(|(_, words)| words),
        _ => None,
    }
}

fn of_each(alternatives: &[Hir]) -> Option<Vec<Vec<u8>>> {
    alternatives.iter().map(keywords).collect::<Option<Vec<_>>>().map(|words| words.concat())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::failure::text::compile;

    fn expression() -> impl Strategy<Value = String> {
        prop::sample::select(vec!["ab", "Ba", "abb", "a", "[ab]", r"\b", " "]).prop_map(String::from).prop_recursive(
            4,
            16,
            2,
            |inner| {
                let forms = prop::sample::select(vec!["XY", "(?:X|Y)", "(X)Y", "(?:X)?Y", "(?:X)+Y", "(?:X|)Y"]);
                (forms, inner.clone(), inner).prop_map(|(form, x, y)| form.replace('X', &x).replace('Y', &y))
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_rule_that_matches_is_always_a_candidate(source in expression(), texts in prop::collection::vec("[abAB ]{0,12}", 20)) {
            let rule = [source];
            let (prefilter, regex) = (Prefilter::new([&rule[..]].into_iter()), compile(&rule));
            for text in texts.iter().filter(|text| regex.is_match(text.as_bytes())) {
                prop_assert_eq!(prefilter.candidates(text).collect_vec(), [0]);
            }
        }
    }

    #[test]
    fn a_text_without_a_rules_keywords_skips_the_rule() {
        let rules = [[r"\A(?:is|was) (?:cold|cracked)".to_owned()], [r"(kiln) is temperamental".to_owned()]];
        let prefilter = Prefilter::new(rules.iter().map(|rule| &rule[..]));
        assert_eq!(["It is warm", "CRACKED", "a cold Kiln"].map(|text| prefilter.candidates(text).count()), [0, 1, 2]);
    }
}
