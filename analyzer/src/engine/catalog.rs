//! The names that a query can use. A table is put together only when a query names it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::array::{AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema};
use async_trait::async_trait;
use callgauge_store::{EVIDENCE, evidence_schema};
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::common::{Result, ScalarValue};
use datafusion::datasource::{MemTable, ViewTable, provider_as_source};
use datafusion::logical_expr::{Case, ColumnarValue, Expr, LogicalPlanBuilder, Volatility, create_udf};
use datafusion::prelude::{SessionContext, ident, lit};

use super::rolled::Rolled;
use super::scan::Scan;
use crate::Aliases;
use crate::tables::{self};
use callgauge_derive::tables::name;
use callgauge_derive::tiers::{TierBasis, Tiers};

/// What an engine's tables are made from.
#[derive(Clone)]
pub struct TableSource {
    pub stores: callgauge_store::Stores,
    pub snapshot: callgauge_store::JointSnapshot,
    pub tiers: Arc<Tiers>,
    pub aliases: Arc<Aliases>,
    pub prices: Arc<crate::prices::Prices>,
    pub periods: super::groups::Periods,
    pub cache: Arc<super::groups::Cache>,
    /// The type that scans give text in.
    pub text: DataType,
    /// Whether no plan or error may show the tools that the settings name. They may be another team's.
    pub hides_settings: bool,
}

pub fn register(session: &SessionContext, basis: &TableSource, kinds: impl IntoIterator<Item = Kind>) -> Result<()> {
    kinds.into_iter().try_for_each(|kind| offer(session, kind.into(), Arc::new(Tables { basis: basis.clone(), kind })))
}

pub fn offer(session: &SessionContext, name: &str, tables: Arc<dyn SchemaProvider>) -> Result<()> {
    session.catalog("datafusion").expect("a session has the default catalogue").register_schema(name, tables).map(drop)
}

pub fn withdraw(session: &SessionContext, kind: Kind) -> Result<()> {
    let catalog = session.catalog("datafusion").expect("a session has the default catalogue");
    catalog.deregister_schema(kind.into(), true).map(drop)
}

/// One of the SQL schemas that tables are offered in.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// The analysts' tables.
    Public,
    /// The derived tables with all their columns, and the evidence.
    Internal,
    /// The tables' roll-ups. See [`super::rolled`].
    Rolled,
}

struct Tables {
    basis: TableSource,
    kind: Kind,
}

impl fmt::Debug for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.table_names()).finish()
    }
}

#[async_trait]
impl SchemaProvider for Tables {
    fn table_names(&self) -> Vec<String> {
        match self.kind {
            Kind::Public => tables::public_tables().iter().map(|(name, ..)| name.to_string()).collect(),
            Kind::Internal | Kind::Rolled => {
                callgauge_derive::declared_tables().iter().map(|table| table.name.into()).collect()
            }
        }
    }

    fn table_exist(&self, name: &str) -> bool {
        self.table_names().iter().any(|known| known == name)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let (TableSource { snapshot, tiers, aliases, periods, cache, text, hides_settings, .. }, public) =
            (self.basis.clone(), self.kind == Kind::Public);
        let derived =
            callgauge_derive::declared_tables().iter().find(|table| table.name == name && (table.public || !public));
        let has_team = !public || snapshot.scope().has_teams();
        let scan = |table, schema: &Schema| Arc::new(Scan::new(snapshot.clone(), table, schema, &text, has_team));
        let evidence = || scan(EVIDENCE, &evidence_schema());
        let table: Arc<dyn TableProvider> = match (derived, name) {
            _ if self.kind == Kind::Rolled => match crate::roll_ups::tables().iter().find(|table| table.name == name) {
                Some(table) => Arc::new(Rolled::new(snapshot, table, periods, cache)),
                None => return Ok(None),
            },
            (Some(table), _) => {
                let columns = table.columns.iter().filter(|column| column.is_public() || !public);
                let schema = Schema::new(columns.map(|column| column.field.clone()).collect::<Vec<_>>());
                scan(table.name, &schema)
            }
            (None, "tools") if public => {
                let tools = tables::tools(&snapshot)?;
                Arc::new(MemTable::try_new(tools[0].schema(), vec![tools])?)
            }
            (None, "spans") if public => Arc::new(ViewTable::new(tables::spans(evidence())?, None)),
            (None, EVIDENCE) if !public => evidence(),
            _ => return Ok(None),
        };
        with_tiers(name, with_aliases(name, table, &aliases, hides_settings)?, &tiers, hides_settings).map(Some)
    }
}

type Table = Arc<dyn TableProvider>;

/// Lays the setting `[aliases]` over the stored names of tools.
fn with_aliases(table_name: &str, table: Table, aliases: &Aliases, hidden: bool) -> Result<Table> {
    let schema = table.schema();
    let Some((_, tool)) = schema.column_with_name("tool").filter(|_| aliases.pairs().len() > 0) else {
        return Ok(table);
    };
    let renamed =
        set_by_tool("tool", tool.data_type(), aliases.pairs().map(|(old, new)| (&old[..], &new[..])), hidden)?;
    let column = |name: &String| if name == "tool" { renamed.clone() } else { ident(name) };
    view_of(table_name, table, schema.fields().iter().map(|field| column(field.name())))
}

/// Lays the setting `[tiers]` over the stored tiers.
fn with_tiers(table_name: &str, table: Table, tiers: &Tiers, hidden: bool) -> Result<Table> {
    let schema = table.schema();
    if tiers.0.is_empty() || schema.index_of("tier").is_err() {
        return Ok(table);
    }
    let columns = schema.fields().iter().map(|field| {
        let column = field.name().as_str();
        if !matches!(column, "tier" | "tier_basis") {
            return Ok(ident(column));
        }
        let value = |tier| if column == "tier" { name(tier) } else { name(TierBasis::Setting) };
        set_by_tool(column, &DataType::Utf8View, tiers.0.iter().map(|(tool, &tier)| (&tool[..], value(tier))), hidden)
    });
    view_of(table_name, table, columns.collect::<Result<Vec<_>>>()?)
}

/// A column of text, with the value that `settings` have for the row's tool in place of its own. Settings that are
/// `hidden` lie inside a function, where no plan shows them. The others make plain SQL, which a cluster can run.
fn set_by_tool<'a>(
    column: &str,
    text: &DataType,
    settings: impl Iterator<Item = (&'a str, &'a str)>,
    hidden: bool,
) -> Result<Expr> {
    if !hidden {
        let text = |value: &str| ScalarValue::from(value).cast_to(text).map(|value| Box::new(lit(value)));
        let cases = settings.map(|(tool, value)| Ok((text(tool)?, text(value)?))).collect::<Result<_>>()?;
        return Ok(
            Expr::Case(Case::new(Some(Box::new(ident("tool"))), cases, Some(Box::new(ident(column))))).alias(column)
        );
    }
    let settings: HashMap<String, String> = settings.map(|(tool, value)| (tool.into(), value.into())).collect();
    let gives = text.clone();
    let apply = move |arguments: &[ColumnarValue]| {
        let arguments = ColumnarValue::values_to_arrays(arguments)?;
        let rows = arguments[0].as_string_view().iter().zip(arguments[1].as_string_view());
        let values = rows.map(|(tool, own)| tool.and_then(|tool| settings.get(tool)).map(String::as_str).or(own));
        Ok(ColumnarValue::Array(cast(&values.collect::<StringArray>(), &gives)?))
    };
    let (name, takes) = (format!("{column}_as_set"), vec![DataType::Utf8View; 2]);
    let function = create_udf(&name, takes, text.clone(), Volatility::Immutable, Arc::new(apply));
    Ok(function.call(vec![ident("tool"), ident(column)]).alias(column))
}

fn view_of(
    table_name: &str,
    table: Arc<dyn TableProvider>,
    columns: impl IntoIterator<Item = Expr>,
) -> Result<Arc<dyn TableProvider>> {
    let view = LogicalPlanBuilder::scan(table_name, provider_as_source(table), None)?.project(columns)?.build()?;
    Ok(Arc::new(ViewTable::new(view, None)))
}
