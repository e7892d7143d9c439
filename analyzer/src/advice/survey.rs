//! The passes over the data that all patterns share: totals from `calls` and `runs`, and tallies of `signals`.

use std::collections::{BTreeMap, BTreeSet};

use callgauge_model::{Annotations, Catalog, Definition, ErrorClass, Hash, Tier, Toolset};
use itertools::Itertools;
use serde::Deserialize;

use super::ages::{ByAge, Timeline, added_up, age};
use super::cost::{Strata, Stratum};
use super::matched::Counts;
use super::select::{Select, Tally};
use super::threshold::Base;
use super::tool::{Parameter, Tool, described_tier};
use super::wording::list;
use crate::{Engine, Error, Filter, metrics};
use callgauge_derive::purpose;
use callgauge_derive::signals::fix_recurring_errors::FAILED;
use callgauge_derive::signals::path::PATH;
use callgauge_derive::tiers::{TierBasis, TierWithBasis};

/// Paths beyond this many are each too rare to make a chain or a workflow.
const MAX_PATHS: usize = 10_000;

pub struct Survey<'a> {
    engine: &'a Engine,
    catalog: &'a Catalog,
    pub filter: Filter,
    /// The conditions that make the slice, on `calls` or `signals` and on `runs`.
    pub on_calls: String,
    on_runs: String,
    pub runs: RunTotals,
    pub strata: Strata,
    pub timeline: Timeline,
    pub paths: Vec<PathTally>,
    pub all_tools: ToolTotals,
    pub tools: BTreeMap<String, ToolTotals>,
    uncalled: ToolTotals,
    /// The tools that run the model's own commands or code.
    code_tools: BTreeSet<String>,
    /// By signal, then by tool.
    tallies: BTreeMap<String, BTreeMap<Option<String>, Vec<Tally>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RunTotals {
    pub count: u64,
    tokens: f64,
    pub result_bytes: f64,
    /// Geometric means, which a few runaway runs hardly move.
    pub typical_calls: Option<f64>,
    pub typical_seconds: Option<f64>,
    pub typical_tokens: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolTotals {
    tool: Option<String>,
    service: Option<String>,
    model: Option<String>,
    /// The version last used.
    definition_hash: Option<String>,
    pub calls: u64,
    pub ok: u64,
    /// Calls with a policy decision.
    pub decided: u64,
    /// Calls that succeeded without one.
    pub undecided: u64,
    age: i64,
    #[serde(skip)]
    by_service: BTreeMap<Option<String>, ByAge>,
    #[serde(skip)]
    by_model: Counts,
    /// The runs that call it. One in which several agents or models do counts once for each.
    pub runs: u64,
}

/// The runs that took one path.
#[derive(Deserialize)]
pub struct PathTally {
    pub path: String,
    toolset: Option<String>,
    pub success: Option<bool>,
    pub completed: Option<bool>,
    pub runs: u64,
}

impl<'a> Survey<'a> {
    pub async fn take(engine: &'a Engine, filter: &Filter) -> Result<Self, Error> {
        let (on_calls, on_runs) = (filter.on_calls(), filter.on_runs());
        let extent = metrics::extent(engine, filter).await?;
        let newest = extent.last.unwrap_or_default();
        let by_age = engine.with_periods(move |time| age(newest, time))?;
        let ages = format!(
            "SELECT service, version, model, _period AS age, sum(_rows) AS runs
             FROM rolled.runs WHERE {on_runs} GROUP BY 1, 2, 3, 4"
        );
        let strata = format!(
            "SELECT service, version, model, task_id, calls, success, sum(_rows) AS runs FROM rolled.runs
             WHERE success IS NOT NULL AND injected_faults = 0 AND {on_runs} GROUP BY 1, 2, 3, 4, 5, 6"
        );
        let tools = format!(
            "SELECT tool, service, model, definition_hash, _period AS age, sum(_rows) AS calls,
               {} AS ok, {} AS decided, {} AS undecided
             FROM rolled.calls WHERE NOT fault_injected AND {on_calls} GROUP BY 1, 2, 3, 4, 5 ORDER BY age DESC, definition_hash",
            rows_where("outcome = 'ok'"),
            rows_where("policy_decision IS NOT NULL"),
            rows_where(UNDECIDED),
        );
        let tallies = format!(
            "SELECT signal, tool, parameter, detail, error_class, unrecovered, sum(_rows) AS count,
               sum(_amount) AS amount
             FROM rolled.signals WHERE signal <> '{PATH}' AND {on_calls} GROUP BY 1, 2, 3, 4, 5, 6"
        );
        let paths = format!(
            "SELECT detail AS path, toolset, run_success AS success, run_completed AS completed, sum(_rows) AS runs
             FROM rolled.signals WHERE signal = '{PATH}' AND {on_calls}
             GROUP BY 1, 2, 3, 4 ORDER BY runs DESC, 1, 2, 3, 4 LIMIT {MAX_PATHS}"
        );
        let callers = format!("SELECT tool, sum(_rows) AS runs FROM rolled.run_tools WHERE {on_calls} GROUP BY 1");
        let sizes = format!(
            "SELECT coalesce(sum(_tokens), 0) AS tokens, coalesce(sum(_result_bytes), 0) AS result_bytes,
               {} AS typical_calls, {} AS typical_seconds, {} AS typical_tokens FROM rolled.runs WHERE {on_runs}",
            typical("calls"),
            typical("duration_ms"),
            typical("input_tokens"),
        );
        let (ages, strata, tools, tallies, paths, callers, mut sizes) = futures::try_join!(
            by_age.rows(&ages),
            engine.rows::<Stratum>(&strata),
            by_age.rows::<ToolTotals>(&tools),
            engine.rows::<Tally>(&tallies),
            engine.rows::<PathTally>(&paths),
            engine.rows::<ToolTotals>(&callers),
            engine.rows::<RunTotals>(&sizes),
        )?;
        let runs = RunTotals { count: extent.runs.unwrap_or_default(), ..sizes.pop().unwrap_or_default() };
        let timeline = Timeline { newest, runs: ages };
        let mut survey = Self {
            engine,
            catalog: engine.snapshot().catalog(),
            filter: filter.clone(),
            on_calls,
            on_runs,
            runs,
            timeline,
            strata: Strata::new(strata),
            paths,
            all_tools: ToolTotals::default(),
            tools: BTreeMap::new(),
            uncalled: ToolTotals::default(),
            code_tools: BTreeSet::new(),
            tallies: BTreeMap::new(),
        };
        for totals in tools {
            survey.all_tools.add(&totals);
            if let Some(tool) = &totals.tool {
                survey.tools.entry(tool.clone()).or_default().add(&totals);
            }
        }
        for tally in tallies {
            survey.tallies.entry(tally.signal.clone()).or_default().entry(tally.tool.clone()).or_default().push(tally);
        }
        for ToolTotals { tool, runs, .. } in callers {
            tool.and_then(|tool| survey.tools.get_mut(&tool)).into_iter().for_each(|totals| totals.runs = runs);
        }
        survey.code_tools = survey.tools.keys().filter(|tool| survey.shows_code(tool)).cloned().collect();
        Ok(survey)
    }

    /// A tool that finds syntax errors in what it is sent takes code, whatever it is called.
    fn shows_code(&self, tool: &str) -> bool {
        let failed = Select::of(FAILED).tool(Some(tool));
        let defined = self.definition(tool).map(Tool::new);
        let free_text = defined.iter().flat_map(Tool::parameters).filter(|parameter| parameter.is_free_text());
        let sent = self.parameters(&failed).into_iter().filter_map(|(parameter, _)| parameter);
        purpose::runs_code(tool, free_text.map(|parameter| parameter.name).chain(sent))
            || self.details(&failed).iter().any(|signature| signature.contains("syntax error"))
    }

    /// Whether a tool runs the model's own commands or code, so that scattered failures are the agent's normal work.
    pub fn runs_code(&self, tool: &str) -> bool {
        self.code_tools.contains(tool)
    }

    /// The same signals, without those of the tools that run code.
    pub fn without_code_tools(&self, select: &Select) -> Select {
        let tools = self.tools_with(&select.signal(select.signal)).into_iter().filter(|tool| self.runs_code(tool));
        select.except(&tools.collect_vec())
    }

    pub fn tallies(&self, select: &Select) -> Vec<&Tally> {
        let Some(by_tool) = self.tallies.get(select.signal) else { return Vec::new() };
        let of_tools = match select.tools.is_empty() {
            false => select.tools.iter().filter_map(|tool| by_tool.get(&Some(tool.clone()))).collect_vec(),
            true => by_tool.values().collect(),
        };
        of_tools.into_iter().flatten().filter(|tally| select.admits(tally)).collect()
    }

    pub fn count(&self, select: &Select) -> u64 {
        self.tallies(select).iter().map(|tally| tally.count).sum()
    }

    /// Gives, for some tools, how many of these signals the other tools have, and in how many calls.
    pub fn elsewhere(&self, select: Select) -> impl Fn(&Select) -> (u64, u64) {
        let everywhere = self.count(&select);
        move |own| {
            let of_tools = select.tools(&own.tools.iter().map(String::as_str).collect_vec());
            (everywhere - self.count(&of_tools), self.all_tools.calls - self.calls(own).total)
        }
    }

    pub fn amount(&self, select: &Select) -> f64 {
        self.tallies(select).iter().filter_map(|tally| tally.amount).sum()
    }

    pub fn mean_amount(&self, select: &Select) -> f64 {
        self.amount(select) / self.count(select).max(1) as f64
    }

    /// The commonest class among the failures that these signals are about.
    pub fn class(&self, select: &Select) -> Option<ErrorClass> {
        let classes = self.ranked(select, |tally| tally.error_class.map(ErrorClass::name));
        classes.into_iter().find_map(|(class, _)| class?.parse().ok())
    }

    /// The signature that most of these tools' failures of some classes have.
    pub fn common_error(&self, select: &Select, classes: &'static [ErrorClass]) -> Option<&str> {
        let failed = select.signal(FAILED).classes(classes);
        let (signature, count) = *self.ranked(&failed, |tally| tally.detail.as_deref()).first()?;
        signature.filter(|_| count * 2 > self.count(&failed))
    }

    /// The tools that have any of these signals, most first.
    pub fn tools_with(&self, select: &Select) -> Vec<&str> {
        self.ranked(select, |tally| tally.tool.as_deref()).into_iter().filter_map(|(tool, _)| tool).collect()
    }

    /// The parameters that these signals name, with their counts, most first.
    pub fn parameters(&self, select: &Select) -> Vec<(Option<&str>, u64)> {
        self.ranked(select, |tally| tally.parameter.as_deref())
    }

    /// The details of these signals, most frequent first.
    pub fn details(&self, select: &Select) -> Vec<&str> {
        self.ranked(select, |tally| tally.detail.as_deref()).into_iter().filter_map(|(detail, _)| detail).collect()
    }

    fn ranked<'s>(&'s self, select: &Select, key: fn(&Tally) -> Option<&str>) -> Vec<(Option<&'s str>, u64)> {
        let mut counts = BTreeMap::<_, u64>::new();
        self.tallies(select).into_iter().for_each(|tally| *counts.entry(key(tally)).or_default() += tally.count);
        counts.into_iter().sorted_by_key(|&(_, count)| std::cmp::Reverse(count)).collect()
    }

    pub fn totals(&self, tool: Option<&str>) -> &ToolTotals {
        tool.map_or(&self.all_tools, |tool| self.tools.get(tool).unwrap_or(&self.uncalled))
    }

    /// The calls of a selection's tools.
    pub fn calls(&self, select: &Select) -> Base {
        let of_tools = select.tools_sql().map(|tools| format!("{tools} AND ")).unwrap_or_default();
        let rows = format!("calls WHERE {of_tools}NOT fault_injected AND {}", self.on_calls);
        Base { noun: "calls", total: self.of_tools(&select.tools).iter().map(|totals| totals.calls).sum(), rows }
    }

    /// At most this many runs call a selection's tools.
    pub fn runs_calling(&self, select: &Select) -> u64 {
        let runs = select.tools.iter().map(|tool| self.totals(Some(tool)).runs).reduce(|sum, runs| sum + runs);
        runs.map_or(self.runs.count, |runs| runs.min(self.runs.count))
    }

    /// No tools stand for all.
    fn of_tools(&self, tools: &[String]) -> Vec<&ToolTotals> {
        if tools.is_empty() {
            vec![&self.all_tools]
        } else {
            tools.iter().map(|tool| self.totals(Some(tool))).collect()
        }
    }

    /// Each model's calls of these tools. For a finding about whole runs of no tool in particular, each model's runs.
    pub fn chances_by_model(&self, tools: &[String], is_of_runs: bool) -> Counts {
        let mut chances = Counts::default();
        if tools.is_empty() && is_of_runs {
            self.timeline.runs.iter().for_each(|at| chances.add(at.model.as_deref(), at.runs));
        } else {
            let calls = self.of_tools(tools).into_iter().flat_map(|totals| totals.by_model.ranked());
            calls.for_each(|(model, calls)| chances.add(Some(model), calls));
        }
        chances
    }

    pub fn share_of_tokens(&self, tokens: u64) -> f64 {
        (tokens as f64 / self.runs.tokens.max(1.0)).min(1.0)
    }

    pub fn all_runs(&self) -> Base {
        Base { noun: Base::RUNS, total: self.runs.count, rows: format!("runs WHERE {}", self.on_runs) }
    }

    pub fn among(&self, select: &Select, noun: &'static str) -> Base {
        Base { noun, total: self.count(select), rows: format!("signals WHERE {} AND {}", select.sql(), self.on_calls) }
    }

    /// The version that the tool was last called under.
    pub fn definition(&self, tool: &str) -> Option<&'a Definition> {
        self.defined(self.tools.get(tool)?.definition_hash.as_ref()?.parse().ok()?)
    }

    pub fn defined(&self, hash: Hash) -> Option<&'a Definition> {
        self.catalog.definitions.get(&hash)
    }

    /// Each set of tools that was offered, with the runs that it was offered to, most first.
    pub fn toolsets(&self) -> Vec<(&'a Toolset, u64)> {
        let runs = self.paths.iter().filter_map(|path| Some((path.toolset.as_ref()?.parse::<Hash>().ok()?, path.runs)));
        let runs = runs.into_grouping_map().sum().into_iter();
        let runs = runs.sorted_by_key(|&(hash, runs)| (std::cmp::Reverse(runs), hash));
        runs.filter_map(|(hash, runs)| Some((self.catalog.toolsets.get(&hash)?, runs))).collect()
    }

    pub fn tier(&self, tool: &str) -> Option<TierWithBasis> {
        self.engine.tier(tool, self.definition(tool).map_or(&Annotations::default(), |known| &known.annotations))
    }

    pub fn mutates(&self, tool: &str) -> bool {
        let described = || described_tier(self.definition(tool)?.description.as_deref()?);
        self.tier(tool).map(|(tier, _)| tier).or_else(described) > Some(Tier::Read)
    }

    pub fn only_reads(&self, tool: &str) -> bool {
        self.tier(tool).is_some() && !self.mutates(tool) && !self.runs_code(tool)
    }

    /// The parameters with which a tool's definition lets the model ask for less, in words.
    pub fn paging(&self, tool: &str) -> Option<String> {
        let tool = Tool::new(self.definition(tool)?);
        let names =
            tool.parameters().filter(Parameter::pages).map(|parameter| format!("`{}`", parameter.name)).collect_vec();
        (!names.is_empty()).then(|| list(names.iter().map(String::as_str)))
    }

    /// Says what a tool's tier is, and whether that is a guess.
    pub fn tier_in_words(&self, tool: &str) -> String {
        match self.tier(tool) {
            Some((tier, TierBasis::Guess)) => format!("The tier of {tool} is {tier}, a guess from its name."),
            Some((tier, TierBasis::Annotation)) => format!("The tier of {tool} is {tier}, by its annotations."),
            Some((tier, TierBasis::Setting)) => format!("The tier of {tool} is {tier}, by the setting."),
            None if self.mutates(tool) => format!("That {tool} changes something is a guess from its description."),
            None => format!("The tier of {tool} is unknown."),
        }
    }
}

fn rows_where(condition: &str) -> String {
    format!("sum(CASE WHEN {condition} THEN _rows ELSE 0 END)")
}

/// SQL for the geometric mean of a column of `runs`.
fn typical(column: &str) -> String {
    format!("exp(sum(_{column}_logs) / nullif(sum(_{column}_terms), 0))")
}

/// A condition on `calls`.
pub const UNDECIDED: &str = "policy_decision IS NULL AND outcome IN ('ok', 'empty', 'partial')";

impl ToolTotals {
    /// The calls at each age, in the services that are `wanted`.
    pub fn by_age(&self, wanted: impl Fn(Option<&str>) -> bool) -> ByAge {
        let services = self.by_service.iter().filter(|(service, _)| wanted(service.as_deref()));
        added_up(services.flat_map(|(_, calls)| calls.iter().map(|(age, calls)| (*age, *calls))))
    }

    /// `later` was last used no earlier than anything added before.
    fn add(&mut self, later: &Self) {
        self.definition_hash = later.definition_hash.clone().or(self.definition_hash.take());
        self.calls += later.calls;
        self.ok += later.ok;
        self.decided += later.decided;
        self.undecided += later.undecided;
        *self.by_service.entry(later.service.clone()).or_default().entry(later.age).or_default() += later.calls;
        self.by_model.add(later.model.as_deref(), later.calls);
    }
}
