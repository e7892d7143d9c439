//! The seeded draw of a fault for a call.

use std::collections::BTreeSet;
use std::sync::Mutex;

use callgauge_model::nearest::nearest;
use callgauge_model::{Annotations, FaultKind};
use foldhash::HashMap;
use itertools::Itertools;

use super::rule::{Fault, Rule};
use crate::lock;

/// Whether a tool is known to only read, by the user's settings, its annotations or its verb.
pub type OnlyReads = Box<dyn Fn(&str, &Annotations) -> bool + Send + Sync>;

/// The faults that the user asks for.
#[derive(Default)]
pub struct Plan {
    pub rules: Vec<Rule>,
    pub profile: Vec<Rule>,
    pub seed: u64,
    /// A fault also hits its tool's later calls in the run.
    pub persistent: bool,
}

pub struct Faults {
    plan: Plan,
    only_reads: OnlyReads,
    /// How many draws each tool has had. A tool's draws do not depend on the order in which tools are called.
    draws: Mutex<HashMap<String, u64>>,
    /// The tools that rules name, and that have not been offered so far.
    unseen: Mutex<BTreeSet<String>>,
    /// Those of them that the user has been warned of.
    warned: Mutex<BTreeSet<String>>,
}

/// The tools that one run has called, each with the fault that its first call drew.
#[derive(Clone, Debug, Default)]
pub struct RunFaults(HashMap<String, Option<Fault>>);

impl Faults {
    pub fn new(plan: Plan, only_reads: OnlyReads) -> Self {
        let unseen = Mutex::new(plan.rules.iter().filter_map(|rule| rule.tool.clone()).collect());
        Self { plan, only_reads, unseen, draws: Mutex::default(), warned: Mutex::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.plan.rules.is_empty() && self.plan.profile.is_empty()
    }

    /// The fault for a run's next call of `tool`, if any.
    ///
    /// An error in place of the reply of a tool that `has_run` invites a second write, as a lost reply does. So a tool
    /// that may write gets those faults only from a `--fault` that names it.
    pub fn draw(&self, run: &mut RunFaults, tool: &str, annotations: &Annotations, has_run: bool) -> Option<Fault> {
        if self.is_empty() {
            return None;
        } else if let Some(first) = run.0.get(tool) {
            return first.filter(|_| self.plan.persistent);
        }
        let number = *lock(&self.draws).entry(tool.into()).and_modify(|count| *count += 1).or_default();
        let only_reads = (self.only_reads)(tool, annotations);
        let is_safe = |rule: &&Rule| only_reads || !(has_run || rule.fault.kind == FaultKind::LostReply);
        let names_it = |rule: &&Rule| rule.tool.as_deref() == Some(tool);
        let stages = [
            self.plan.rules.iter().filter(names_it).collect_vec(),
            self.plan.rules.iter().filter(|rule| rule.tool.is_none()).filter(is_safe).collect(),
            self.plan.profile.iter().filter(names_it).filter(is_safe).collect(),
        ];
        let fault = stages.iter().zip(0..).find_map(|(rules, stage)| pick(rules, self.chance(tool, number, stage)));
        run.0.insert(tool.into(), fault);
        fault
    }

    /// A number from 0 up to 1 that follows from the seed alone.
    fn chance(&self, tool: &str, number: u64, stage: u64) -> f64 {
        let mut hasher = blake3::Hasher::new();
        hasher.update([self.plan.seed, number, stage].map(u64::to_le_bytes).as_flattened()).update(tool.as_bytes());
        let mut bits = [0; 4];
        hasher.finalize_xof().fill(&mut bits);
        f64::from(u32::from_le_bytes(bits)) / 2_f64.powi(32)
    }

    /// Takes note of a list of tools, and warns at once of a rule whose tool looks like a slip for one of them.
    pub fn offered(&self, tools: &[&str]) {
        let mut unseen = lock(&self.unseen);
        unseen.retain(|named| !tools.contains(&named.as_str()));
        let mut warned = lock(&self.warned);
        for named in unseen.iter() {
            if !warned.contains(named)
                && let Some(meant) = nearest(named, tools.iter().copied())
            {
                let meant = meant.escape_debug();
                tracing::warn!("--fault names `{named}`, which is not among the tools; did you mean `{meant}`?");
                warned.insert(named.clone());
            }
        }
    }

    /// Warns of the other rules whose tools never turned up.
    pub fn finish(&self) {
        let draws = lock(&self.draws);
        for named in lock(&self.unseen).difference(&lock(&self.warned)).filter(|named| !draws.contains_key(*named)) {
            tracing::warn!("--fault names `{named}`, which was not among the tools");
        }
    }
}

/// Each rule gets its rate of the draws. Rates that add up to more than 1 share all draws in proportion.
fn pick(rules: &[&Rule], chance: f64) -> Option<Fault> {
    let mut left = chance * rules.iter().map(|rule| rule.rate).sum::<f64>().max(1.0);
    rules.iter().find_map(|rule| {
        left -= rule.rate;
        (left < 0.0).then_some(rule.fault)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::faults::read_profile;

    fn faults(rules: &[&str], plan: Plan) -> Faults {
        let rules = rules.iter().map(|rule| rule.parse().unwrap()).collect();
        Faults::new(Plan { rules, ..plan }, Box::new(|tool, _| tool.starts_with("get")))
    }

    fn run(faults: &Faults, calls: &[&str], has_run: bool) -> String {
        let mut run = RunFaults::default();
        let mut draw = |tool: &&str| faults.draw(&mut run, tool, &Annotations::default(), has_run);
        calls.iter().map(|tool| draw(tool).map_or("-", |fault| fault.kind.name())).join(" ")
    }

    #[test]
    fn a_fault_hits_the_first_attempt_of_each_run_unless_it_is_persistent() {
        let once = faults(&["get:timeout"], Plan::default());
        assert_eq!([(); 2].map(|()| run(&once, &["get", "pay", "get"], false)), ["timeout - -"; 2]);
        let persistent = faults(&["get:timeout"], Plan { persistent: true, ..Plan::default() });
        assert_eq!(run(&persistent, &["get", "pay", "get"], false), "timeout - timeout");
    }

    #[test]
    fn a_write_that_has_run_is_hit_only_by_name() {
        let drawn = |rules: &[&str], has_run| run(&faults(rules, Plan::default()), &["get", "pay"], has_run);
        assert_eq!(drawn(&["*:lost_reply"], false), "lost_reply -");
        assert_eq!(drawn(&["*:timeout"], false), "timeout timeout");
        assert_eq!(drawn(&["*:timeout"], true), "timeout -");
        assert_eq!(drawn(&["*:empty", "pay:lost_reply", "get:timeout"], true), "timeout lost_reply");
    }

    #[test]
    fn a_profile_is_drawn_at_its_rates_and_a_seed_repeats_the_draw() {
        let profile = r#"{"callgauge_fault_profile": 1, "tools": [{"tool": "get", "faults": [
            {"outcome": "error", "error_class": "not_found", "rate": 0.5},
            {"outcome": "error", "error_class": "timeout", "rate": 0.3}, {"outcome": "partial", "rate": 0.1}]}]}"#;
        let draws = |seed| {
            let faults = faults(&[], Plan { profile: read_profile(profile).unwrap(), seed, ..Plan::default() });
            (0..2000).map(|_| run(&faults, &["get"], false)).collect_vec()
        };
        assert!(draws(1) == draws(1) && draws(1) != draws(2));
        let counts = draws(1).into_iter().counts();
        assert_eq!(counts.len(), 3);
        assert!(counts["timeout"].abs_diff(600) < 70 && counts["truncated"].abs_diff(200) < 45, "{counts:?}");
    }
}
