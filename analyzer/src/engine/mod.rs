//! Read-only SQL over one snapshot of the store.
//!
//! A query can reach the snapshot's files and nothing else: no statement that creates, copies or sets is run, and no
//! other object store is registered.

mod catalog;
mod date_trunc;
mod groups;
mod interruptible;
mod memory;
mod planner;
mod prune;
mod rolled;
pub(crate) mod scan;
pub(crate) mod teams;
mod times;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, SchemaRef};
use callgauge_model::{Annotations, Time};
use callgauge_store::{JointSnapshot, Moment, Store, StoredIds, Stores};
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider};
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::object_store::ObjectStoreRegistry;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::prelude::{DataFrame, SQLOptions, SessionConfig, SessionContext};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;

use self::catalog::{Kind, TableSource};
use crate::prices::Prices;
use crate::tables::public_tables;
use crate::{Aliases, Error, Filter, Result, deriver};
use callgauge_derive::tiers::{TierWithBasis, Tiers};

/// How many times a question is asked again, each after finding further damage.
const RETRIES: usize = 3;

/// Stores to ask questions of. Keep it: it caches the footers of files, and their roll-ups.
#[derive(Clone)]
pub struct Analyzer {
    stores: Stores,
    tiers: Arc<Tiers>,
    aliases: Arc<Aliases>,
    prices: Arc<Prices>,
    runtime: Arc<RuntimeEnv>,
    cache: Arc<groups::Cache>,
}

impl Analyzer {
    pub fn new(stores: Stores, tiers: Tiers) -> Self {
        let (aliases, prices, runtime, cache) = Default::default();
        Self { stores, tiers: Arc::new(tiers), aliases, prices, runtime, cache }
    }

    /// The same for these of its teams, or for all if none is named.
    pub fn only<'a>(&self, teams: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let scope = self.stores.scope().only(teams).map_err(|problem| Error::parameter("team", problem))?;
        Ok(Self { stores: self.stores.within(scope), ..self.clone() })
    }

    /// Makes every table show a renamed tool under its new name.
    pub fn with_aliases(self, aliases: Aliases) -> Self {
        Self { aliases: Arc::new(aliases), ..self }
    }

    pub fn with_prices(self, prices: Prices) -> Self {
        Self { prices: Arc::new(prices), ..self }
    }

    pub fn stores(&self) -> &Stores {
        &self.stores
    }

    /// The store that is written to: the only one, or else that of no team.
    pub fn store(&self) -> &Store {
        self.stores.first()
    }

    /// Gives an engine that sees everything that was acknowledged before this call.
    pub async fn engine(&self, now: Time) -> Result<Engine> {
        self.engine_since(&self.stores.moments(), now).await
    }

    pub async fn engine_since(&self, asked: &[Moment], now: Time) -> Result<Engine> {
        let snapshot = self.stores.snapshot_since(asked, deriver(), now).await?;
        let (tiers, aliases, cache) = (self.tiers.clone(), self.aliases.clone(), self.cache.clone());
        let basis = TableSource {
            stores: self.stores.clone(),
            snapshot,
            tiers,
            aliases,
            prices: self.prices.clone(),
            periods: Arc::new(|_| 0),
            cache,
            text: DataType::Utf8View,
            hides_settings: false,
        };
        Engine::new(basis, &self.runtime, None)
    }

    /// Runs `question` again if it fails on newly found damage, since the next snapshot rebuilds a derived file.
    pub async fn healing<T, E, Answering>(&self, mut question: impl FnMut() -> Answering) -> Result<T, E>
    where
        Answering: Future<Output = Result<T, E>>,
    {
        for _ in 0..RETRIES {
            let known = self.stores.broken_files();
            match question().await {
                Err(_) if self.stores.broken_files() > known => {
                    tracing::warn!(
                        "a file is damaged, and is rebuilt in memory if it can be; run `callgauge compact --repair`"
                    );
                }
                answer => return answer,
            }
        }
        question().await
    }
}

#[derive(Clone)]
pub struct Engine {
    basis: TableSource,
    pub(crate) session: SessionContext,
    /// The bytes that a query's operators may hold. It is set for queries that are not trusted.
    memory_limit: Option<usize>,
}

/// The whole result of a query.
pub struct Answer {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

/// A result that is still being computed.
pub struct Streamed {
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch>>,
}

impl Engine {
    fn new(basis: TableSource, shared: &RuntimeEnv, memory_limit: Option<usize>) -> Result<Self> {
        let stores: Arc<dyn ObjectStoreRegistry> = Arc::new(scan::OnlyStore(basis.snapshot.object_store()));
        let mut runtime = RuntimeEnvBuilder::from_runtime_env(shared)
            .with_object_store_registry(stores)
            .with_memory_pool(Arc::new(memory::Pool::new(memory_limit)));
        if memory_limit.is_some() {
            runtime.disk_manager = None;
            let no_disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
            runtime = runtime.with_disk_manager_builder(no_disk);
        }
        // Untrusted queries get no information schema, because it also lists settings.
        let mut config = SessionConfig::new().with_information_schema(memory_limit.is_none());
        // This optimisation serves columns of structs, of which there are none, and it fails on `attributes[..]` in the
        // view `spans`.
        config.options_mut().optimizer.enable_leaf_expression_pushdown = false;
        let state = SessionStateBuilder::new_with_default_features()
            .with_config(config)
            .with_runtime_env(runtime.build_arc()?)
            .with_physical_optimizer_rule(Arc::new(interruptible::Interruptible))
            .build();
        let session = SessionContext::new_with_state(state);
        session.register_udf(date_trunc::DateTrunc::default().into());
        // Only users' SQL has a limit, and it must not reach the roll-ups.
        let rolled = memory_limit.is_none().then_some(Kind::Rolled);
        catalog::register(&session, &basis, [Kind::Public, Kind::Internal].into_iter().chain(rolled))?;
        Ok(Self { basis, session, memory_limit })
    }

    /// An engine on the same snapshot that sorts runs into periods. `period` maps a run's start in microseconds to its
    /// period, and must be monotonic. It gives the column `_period` in the schema `rolled`.
    pub(crate) fn with_periods(&self, period: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Result<Self> {
        let basis = TableSource { periods: Arc::new(period), ..self.basis.clone() };
        Self::new(basis, &self.session.runtime_env(), self.memory_limit)
    }

    /// The same snapshot, for queries that are not trusted. Functions added with [`Self::define`] are left behind.
    pub(crate) fn limited(&self, memory_bytes: usize) -> Result<Self> {
        let basis = TableSource { hides_settings: true, ..self.basis.clone() };
        Self::new(basis, &self.session.runtime_env(), Some(memory_bytes))
    }

    /// An engine for each of the snapshot's stores, with its name. Ids and histories hold within one store only.
    pub fn each_team(&self) -> Result<Vec<(Option<String>, Self)>> {
        let team = |snapshot: &JointSnapshot| snapshot.parts()[0].name.as_deref().map(str::to_owned);
        if self.snapshot().parts().len() == 1 {
            return Ok(vec![(team(self.snapshot()), self.clone())]);
        }
        let alone = |snapshot: JointSnapshot| {
            let (team, stores) = (team(&snapshot), self.basis.stores.within(snapshot.scope().clone()));
            let basis = TableSource { stores, snapshot, ..self.basis.clone() };
            Ok((team, Self::new(basis, &self.session.runtime_env(), self.memory_limit)?))
        };
        self.snapshot().split().map(alone).collect()
    }

    /// Whether the store has teams, and so the analysts' tables have the column `team`.
    pub fn has_teams(&self) -> bool {
        self.snapshot().scope().has_teams()
    }

    /// SQL for a row's task. Where several stores are read, it tells their tasks of one id apart.
    pub(crate) fn task_expression(&self) -> &'static str {
        if self.snapshot().parts().len() > 1 {
            "CASE WHEN team IS NULL THEN '-' ELSE team END || '/' || task_id"
        } else {
            "task_id"
        }
    }

    /// SQL that selects a row's team as a filter would name it, or null in a store with no teams.
    pub fn team_column(&self) -> &'static str {
        if self.has_teams() { "coalesce(team, '-') AS team" } else { "NULL AS team" }
    }

    /// The same snapshot, where the analysts' tables hold only what `filter` picks.
    pub async fn within(&self, filter: &Filter) -> Result<Self> {
        let within = Self::new(self.basis.clone(), &self.session.runtime_env(), self.memory_limit)?;
        if *filter != Filter::default() {
            let views = MemorySchemaProvider::new();
            for (table, ..) in public_tables() {
                let rows = self
                    .frame(&format!("SELECT * FROM {table} WHERE {}", filter.on_table(table, self.has_teams())))
                    .await?;
                views.register_table(table.into(), rows.into_view())?;
            }
            catalog::offer(&within.session, "public", Arc::new(views))?;
        }
        Ok(within)
    }

    /// Readies an engine from [`Self::within`] for SQL that a user wrote, which must not reach the roll-ups.
    pub fn without_roll_ups(self) -> Result<Self> {
        catalog::withdraw(&self.session, Kind::Rolled)?;
        Ok(self)
    }

    /// As [`Self::within`], for a cluster.
    #[cfg(feature = "cluster")]
    pub(crate) async fn shareable(&self, filter: &Filter) -> Result<Self> {
        // Text is copied plainly, because a batch of string views would carry all the text that they point into between
        // processes.
        let basis = TableSource { text: DataType::Utf8, ..self.basis.clone() };
        Self::new(basis, &self.session.runtime_env(), self.memory_limit)?.within(filter).await
    }

    /// Whether nothing at all has been stored.
    pub fn is_empty(&self) -> bool {
        self.snapshot().parts().iter().all(|part| part.snapshot.is_empty())
    }

    /// The forms that ids may be stored in.
    pub async fn stored_ids(&self) -> StoredIds {
        StoredIds::new(&self.basis.stores.known_keys().await)
    }

    pub fn snapshot(&self) -> &JointSnapshot {
        &self.basis.snapshot
    }

    pub fn aliases(&self) -> &Aliases {
        &self.basis.aliases
    }

    pub fn prices(&self) -> &Prices {
        &self.basis.prices
    }

    pub fn tier(&self, tool: &str, annotations: &Annotations) -> Option<TierWithBasis> {
        self.basis.tiers.of(tool, annotations)
    }

    /// Adds a SQL function from text to text.
    pub fn define(&self, name: &str, function: impl Fn(&str) -> String + Send + Sync + 'static) {
        let apply = move |arguments: &[ColumnarValue]| {
            let texts = arrow::compute::cast(&ColumnarValue::values_to_arrays(arguments)?[0], &DataType::Utf8)?;
            let results: StringArray = texts.as_string::<i32>().iter().map(|text| text.map(&function)).collect();
            Ok(ColumnarValue::Array(Arc::new(results)))
        };
        let text = DataType::Utf8;
        self.session.register_udf(create_udf(name, vec![text.clone()], text, Volatility::Immutable, Arc::new(apply)));
    }

    async fn frame(&self, sql: &str) -> Result<DataFrame> {
        let read_only = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
        Ok(self.session.sql_with_options(sql, read_only).await?)
    }

    pub async fn stream(&self, sql: &str) -> Result<Streamed> {
        let mut frame = self.frame(sql).await?;
        if planner::is_simple(frame.logical_plan()) {
            frame = DataFrame::new(planner::short(self.session.runtime_env()), frame.into_unoptimized_plan());
        }
        let batches = frame.execute_stream().await?;
        Ok(Streamed { schema: batches.schema(), batches: batches.err_into().boxed() })
    }

    /// Runs a query to its end. It is a task of its own, so that queries which are awaited together are also planned in
    /// parallel.
    pub async fn query(&self, sql: &str) -> Result<Answer> {
        let (engine, sql) = (self.clone(), sql.to_owned());
        let collect = async move {
            let Streamed { schema, batches } = engine.stream(&sql).await?;
            Ok(Answer { schema, batches: batches.try_collect().await? })
        };
        SpawnedTask::spawn(collect).await.map_err(Error::failed)?
    }

    /// The values of a result with one column of text, without its nulls.
    pub async fn texts(&self, sql: &str) -> Result<Vec<String>> {
        let rows: Vec<BTreeMap<String, Option<String>>> = self.rows(sql).await?;
        Ok(rows.into_iter().flat_map(BTreeMap::into_values).flatten().collect())
    }

    /// A small result, read by column name.
    pub async fn rows<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>> {
        serde_json::from_slice(&self.query(sql).await?.json()?).map_err(Error::failed)
    }
}
