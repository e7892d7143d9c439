//! The overview and its findings' example runs, as one document that needs no server.

use callgauge_analyzer::metrics::Dimension;
use callgauge_analyzer::timeline::Timeline;
use callgauge_analyzer::{Engine, Filter, Result, advice};
use callgauge_model::Time;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use maud::html;

use super::address::{Links, run_anchor};
use super::overview::Overview;
use super::{blank, frame, run};

const RUNS_AT_ONCE: usize = 8;

pub async fn file(
    engine: &Engine,
    filter: &Filter,
    by: &[Dimension],
    settings: &advice::Settings,
    trace_url: Option<&str>,
) -> Result<String> {
    if engine.is_empty() {
        return Ok(frame::file(blank::empty_file()));
    }
    let overview = Overview::read(engine, filter, by, settings, trace_url, usize::MAX).await?;
    let (names, teams) = (overview.examples().unique().collect_vec(), engine.each_team()?);
    let runs = futures::stream::iter(&names).map(|name| {
        let own = teams.iter().find(|(team, _)| *team == name.team).map_or(engine, |(_, own)| own);
        Timeline::of(own, &name.run_id, trace_url, Time::now())
    });
    let runs: Vec<Timeline> = runs.buffered(RUNS_AT_ONCE).try_collect().await?;
    let links = Links::File { runs: names };
    let mut content = overview.content(&links);
    content.body = html! {
        (content.body)
        @for (place, run) in runs.iter().enumerate() {
            @let anchor = run_anchor(place);
            article.enclosed id=(anchor) { (run::view(run, &format!("{anchor}-"), &links)) }
        }
    };
    Ok(frame::file(content))
}
