//! The names that a query can use. A table is put together only when a query names it.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::Schema;
use async_trait::async_trait;
use callgauge_store::{EVIDENCE, evidence_schema};
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::common::{Result, ScalarValue};
use datafusion::datasource::{MemTable, ViewTable, provider_as_source};
use datafusion::logical_expr::{Case, Expr, LogicalPlanBuilder};
use datafusion::prelude::{SessionContext, ident, lit};

use super::merged::Merged;
use super::scan::Scan;
use crate::Aliases;
use crate::tables::{self};
use callgauge_derive::tables::name;
use callgauge_derive::tiers::{TierBasis, Tiers};

/// What an engine's tables are made from.
#[derive(Clone)]
pub struct TableSource {
    pub store: callgauge_store::Store,
    pub hash_key: Option<String>,
    pub snapshot: callgauge_store::Snapshot,
    pub tiers: Arc<Tiers>,
    pub aliases: Arc<Aliases>,
    pub prices: Arc<crate::prices::Prices>,
    pub periods: super::merged::Periods,
    pub cache: Arc<super::merged::Cache>,
    /// The type that scans give text in.
    pub text: arrow::datatypes::DataType,
}

pub fn register(session: &SessionContext, basis: &TableSource, kinds: impl IntoIterator<Item = Kind>) -> Result<()> {
    kinds.into_iter().try_for_each(|kind| offer(session, kind.into(), Arc::new(Tables { basis: basis.clone(), kind })))
}

pub fn offer(session: &SessionContext, name: &str, tables: Arc<dyn SchemaProvider>) -> Result<()> {
    session.catalog("datafusion").expect("a session has the default catalogue").register_schema(name, tables).map(drop)
}

/// One of the SQL schemas that tables are offered in.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// The analysts' tables.
    Public,
    /// The derived tables with all their columns, and the evidence.
    Internal,
    /// The derived tables with their equal rows merged. See [`super::merged`].
    Merged,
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
            Kind::Internal | Kind::Merged => {
                callgauge_derive::declared_tables().iter().map(|table| table.name.into()).collect()
            }
        }
    }

    fn table_exist(&self, name: &str) -> bool {
        self.table_names().iter().any(|known| known == name)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let (TableSource { snapshot, tiers, aliases, periods, cache, text, .. }, public) =
            (self.basis.clone(), self.kind == Kind::Public);
        let derived =
            callgauge_derive::declared_tables().iter().find(|table| table.name == name && (table.public || !public));
        let evidence = || Arc::new(Scan::new(snapshot.clone(), EVIDENCE, &evidence_schema(), &text));
        let table: Arc<dyn TableProvider> = match (derived, name) {
            (Some(table), _) if self.kind == Kind::Merged => Arc::new(Merged { snapshot, table, periods, cache }),
            (Some(table), _) => {
                let columns = table.columns.iter().filter(|column| column.is_public() || !public);
                let schema = Schema::new(columns.map(|column| column.field.clone()).collect::<Vec<_>>());
                Arc::new(Scan::new(snapshot.clone(), table.name, &schema, &text))
            }
            (None, "tools") if public => {
                let tools = tables::tools(snapshot.catalog())?;
                Arc::new(MemTable::try_new(tools.schema(), vec![vec![tools]])?)
            }
            (None, "spans") if public => Arc::new(ViewTable::new(tables::spans(evidence())?, None)),
            (None, EVIDENCE) if !public => evidence(),
            _ => return Ok(None),
        };
        with_tiers(name, with_aliases(name, table, &aliases)?, &tiers).map(Some)
    }
}

/// Lays the setting `[aliases]` over the stored names of tools.
fn with_aliases(table_name: &str, table: Arc<dyn TableProvider>, aliases: &Aliases) -> Result<Arc<dyn TableProvider>> {
    let schema = table.schema();
    let Some((_, tool)) = schema.column_with_name("tool").filter(|_| aliases.pairs().len() > 0) else {
        return Ok(table);
    };
    let text = |text: &str| ScalarValue::from(text).cast_to(tool.data_type()).map(|text| Box::new(lit(text)));
    let renames = aliases.pairs().map(|(old, new)| Ok((text(old)?, text(new)?))).collect::<Result<_>>()?;
    let renamed = Expr::Case(Case::new(Some(Box::new(ident("tool"))), renames, Some(Box::new(ident("tool")))));
    let column = |name: &String| if name == "tool" { renamed.clone().alias(name) } else { ident(name) };
    view_of(table_name, table, schema.fields().iter().map(|field| column(field.name())))
}

/// Lays the setting `[tiers]` over the stored tiers.
fn with_tiers(table_name: &str, table: Arc<dyn TableProvider>, tiers: &Tiers) -> Result<Arc<dyn TableProvider>> {
    let schema = table.schema();
    if tiers.0.is_empty() || schema.index_of("tier").is_err() {
        return Ok(table);
    }
    let text = |text: &str| Box::new(lit(ScalarValue::Utf8View(Some(text.into()))));
    let columns = schema.fields().iter().map(|field| {
        let column = field.name().as_str();
        if !matches!(column, "tier" | "tier_basis") {
            return ident(column);
        }
        let value = |tier| text(if column == "tier" { name(tier) } else { name(TierBasis::Setting) });
        let settings = tiers.0.iter().map(|(tool, &tier)| (text(tool), value(tier))).collect();
        Expr::Case(Case::new(Some(Box::new(ident("tool"))), settings, Some(Box::new(ident(column))))).alias(column)
    });
    view_of(table_name, table, columns)
}

fn view_of(
    table_name: &str,
    table: Arc<dyn TableProvider>,
    columns: impl IntoIterator<Item = Expr>,
) -> Result<Arc<dyn TableProvider>> {
    let view = LogicalPlanBuilder::scan(table_name, provider_as_source(table), None)?.project(columns)?.build()?;
    Ok(Arc::new(ViewTable::new(view, None)))
}
