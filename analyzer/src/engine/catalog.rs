//! The names that a query can use. A table is put together only when a query names it.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::Schema;
use async_trait::async_trait;
use callgauge_store::{EVIDENCE, Snapshot, evidence_schema};
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::common::{Result, ScalarValue};
use datafusion::datasource::{MemTable, ViewTable, provider_as_source};
use datafusion::logical_expr::{Case, Expr, LogicalPlanBuilder};
use datafusion::prelude::{SessionContext, ident, lit};

use super::scan::Scan;
use crate::tables::{self, name};
use crate::tiers::{TierBasis, Tiers};

pub fn register(session: &SessionContext, snapshot: &Snapshot, tiers: &Arc<Tiers>) -> Result<()> {
    for (schema, public) in [("public", true), ("internal", false)] {
        offer(session, schema, Arc::new(Tables { snapshot: snapshot.clone(), tiers: tiers.clone(), public }))?;
    }
    Ok(())
}

pub fn offer(session: &SessionContext, name: &str, tables: Arc<dyn SchemaProvider>) -> Result<()> {
    session.catalog("datafusion").expect("a session has the default catalogue").register_schema(name, tables).map(drop)
}

/// The analysts' tables, or the derived tables with all their columns.
struct Tables {
    snapshot: Snapshot,
    tiers: Arc<Tiers>,
    public: bool,
}

impl fmt::Debug for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.table_names()).finish()
    }
}

#[async_trait]
impl SchemaProvider for Tables {
    fn table_names(&self) -> Vec<String> {
        match self.public {
            true => tables::public_tables().iter().map(|(name, ..)| name.to_string()).collect(),
            false => tables::all().iter().map(|table| table.name.into()).collect(),
        }
    }

    fn table_exist(&self, name: &str) -> bool {
        self.table_names().iter().any(|known| known == name)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let derived = tables::all().iter().find(|table| table.name == name && (table.public || !self.public));
        let evidence = || Arc::new(Scan::new(self.snapshot.clone(), EVIDENCE, &evidence_schema()));
        let table: Arc<dyn TableProvider> = match (derived, name) {
            (Some(table), _) => {
                let columns = table.columns.iter().filter(|column| column.is_public() || !self.public);
                let schema = Schema::new(columns.map(|column| column.field.clone()).collect::<Vec<_>>());
                Arc::new(Scan::new(self.snapshot.clone(), table.name, &schema))
            }
            (None, "tools") if self.public => {
                let tools = tables::tools(self.snapshot.catalog())?;
                Arc::new(MemTable::try_new(tools.schema(), vec![vec![tools]])?)
            }
            (None, "spans") if self.public => {
                Arc::new(ViewTable::new(tables::spans(evidence())?, None))
            }
            (None, EVIDENCE) if !self.public => evidence(),
            _ => return Ok(None),
        };
        with_tiers(name, table, &self.tiers).map(Some)
    }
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
    let view = LogicalPlanBuilder::scan(table_name, provider_as_source(table), None)?.project(columns)?.build()?;
    Ok(Arc::new(ViewTable::new(view, None)))
}
