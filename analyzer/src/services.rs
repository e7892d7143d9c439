//! Each service's own numbers and advice. One service's fault would be diluted by the runs of the others.

use std::cmp::Reverse;

use callgauge_store::NO_TEAM;
use futures::{StreamExt, TryStreamExt};

use crate::advice::{self, Advice};
use crate::metrics::{self, Dimension, Row};
use crate::{Engine, Filter, Result, exactly};

const ADVISED_AT_ONCE: usize = 3;

pub struct Services {
    /// What tells them apart: the service, after the team if the store has teams.
    pub by: &'static [Dimension],
    /// The one with the most runs first.
    pub rows: Vec<Row>,
    /// For the first few of `rows`, in their order.
    pub advice: Vec<Advice>,
}

impl Services {
    /// The `most` busiest get advice, which `settings` and `trace_url` are for.
    pub async fn read(
        engine: &Engine,
        filter: &Filter,
        settings: &advice::Settings,
        trace_url: Option<&str>,
        most: usize,
    ) -> Result<Self> {
        static APART: [Dimension; 2] = [Dimension::Team, Dimension::Service];
        let by = &APART[usize::from(!engine.has_teams())..];
        let mut rows = metrics::grouped(engine, filter, by, None).await?;
        rows.sort_by_key(|row| Reverse(row.numbers.runs));
        for team in rows.iter_mut().filter_map(|row| row.keys.get_mut(Dimension::Team.name())) {
            team.get_or_insert_with(|| NO_TEAM.into());
        }
        let slice = |row: &Row| {
            let of_team =
                Filter { team: Vec::from_iter(row.key(&Dimension::Team).map(str::to_owned)), ..filter.clone() };
            match row.key(&Dimension::Service) {
                _ if rows.len() == 1 => filter.clone(),
                Some(service) => Filter { service: vec![exactly(service)], ..of_team },
                None => of_team.and("service IS NULL"),
            }
        };
        let slices: Vec<Filter> = rows.iter().take(most).map(slice).collect();
        let advise = |slice: Filter| async move { advice::advise(engine, &slice, settings, trace_url).await };
        let advice = futures::stream::iter(slices).map(advise).buffered(ADVISED_AT_ONCE).try_collect().await?;
        Ok(Self { by, rows, advice })
    }
}
