//! The snapshots of several stores, as one. A team's files have locations under `teams/NAME/`.

use std::sync::{Arc, OnceLock};

use callgauge_model::{Catalog, Entry, TraceId};
use itertools::Itertools;
use object_store::ObjectStore;

use crate::view::View;
use crate::{NO_TEAM, Result, Scope, Snapshot, TableFile};

/// What a query reads. Its methods are those of [`Snapshot`], over all its stores.
#[derive(Clone)]
pub struct JointSnapshot(Arc<Contents>);

struct Contents {
    scope: Scope,
    parts: Vec<Part>,
    view: Arc<View>,
    catalog: OnceLock<Arc<Catalog>>,
}

/// One store's share of a joint snapshot.
pub struct Part {
    pub team: Option<Arc<str>>,
    /// What names the store in a filter. It is `None` where there are no teams.
    pub name: Option<Arc<str>>,
    place: u8,
    pub snapshot: Snapshot,
}

impl Part {
    fn adopted(&self, files: Vec<TableFile>) -> impl Iterator<Item = TableFile> {
        files.into_iter().map(|file| file.of_team(self.team.as_ref(), self.place))
    }
}

impl JointSnapshot {
    /// Joins a snapshot of each of the scope's stores, in their order.
    pub(crate) fn new(scope: &Scope, snapshots: Vec<Snapshot>) -> Self {
        let part = |((place, team), snapshot): ((u8, Option<&str>), _)| Part {
            team: team.map(Arc::from),
            name: scope.has_teams().then(|| team.unwrap_or(NO_TEAM).into()),
            place,
            snapshot,
        };
        let parts = scope.places().zip(snapshots).map(part).collect_vec();
        let view = Arc::new(View::Joint(parts.iter().map(|part| (part.team.clone(), part.snapshot.view())).collect()));
        Self(Arc::new(Contents { scope: scope.clone(), parts, view, catalog: OnceLock::new() }))
    }

    pub fn scope(&self) -> &Scope {
        &self.0.scope
    }

    pub fn parts(&self) -> &[Part] {
        &self.0.parts
    }

    /// The snapshot of the store with this name, or else of the first.
    pub fn of_team(&self, name: Option<&str>) -> &Snapshot {
        &self.parts().iter().find(|part| part.name.as_deref() == name).unwrap_or(&self.parts()[0]).snapshot
    }

    /// A joint snapshot for each of its stores alone.
    pub fn split(&self) -> impl Iterator<Item = Self> {
        self.parts().iter().map(|part| Self::new(&self.0.scope.one(part.team.as_deref()), vec![part.snapshot.clone()]))
    }

    /// The entries of all its stores. Those of several lack the labels of tasks, whose ids hold in one store only.
    pub fn catalog(&self) -> &Arc<Catalog> {
        if let [only] = self.parts() {
            return only.snapshot.catalog();
        }
        self.0.catalog.get_or_init(|| {
            let mut all = Catalog::default();
            let entries = self.parts().iter().flat_map(|part| part.snapshot.catalog().entries());
            entries.filter(|entry| !matches!(entry, Entry::TaskLabel(_))).for_each(|entry| all.add(entry));
            Arc::new(all)
        })
    }

    pub fn object_store(&self) -> Arc<dyn ObjectStore> {
        self.0.view.clone()
    }

    pub fn files(&self, table: &str) -> Vec<TableFile> {
        self.parts().iter().flat_map(|part| part.adopted(part.snapshot.files(table))).collect()
    }

    pub async fn files_of_trace(&self, table: &str, trace: TraceId) -> Result<Vec<TableFile>> {
        let mut files = Vec::new();
        for part in self.parts() {
            files.extend(part.adopted(part.snapshot.files_of_trace(table, trace).await?));
        }
        Ok(files)
    }
}
