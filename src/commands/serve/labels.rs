//! `POST /api/v1/labels`, which does what `callgauge label` does.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::StatusCode;
use callgauge_analyzer::Engine;
use callgauge_collector::labels;
use callgauge_collector::receive::CurrentCollector;
use callgauge_store::Store;
use callgauge_web::api::{Labelled, Labeller, Problem};
use futures::FutureExt;

use crate::commands::label;

pub fn labeller(collector: CurrentCollector, store: Store) -> Labeller {
    Arc::new(move |file, engine| store_file(file, engine, collector.clone(), store.clone()).boxed())
}

async fn store_file(
    file: Bytes,
    engine: Engine,
    collector: CurrentCollector,
    store: Store,
) -> Result<Labelled, Problem> {
    let refuse = |cause| Problem::new(StatusCode::BAD_REQUEST, format!("no label was stored: {cause}"));
    let file = labels::parse(&file[..]).map_err(|error| refuse(error.to_string()))?;
    let (labels, passed_over) = (file.count, label::passed_over(&file));
    if labels == 0 {
        return Err(refuse(passed_over.unwrap_or_else(|| "the body holds none".into())));
    }
    let collector = collector.borrow().clone();
    let notes = async { label::store(file, &store, &engine, collector?.privacy()).await }.await.map_err(|error| {
        tracing::error!("cannot store labels: {error:#}");
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the labels cannot be stored now: send them again shortly")
    })?;
    Ok(Labelled { labels, notes: passed_over.into_iter().chain(notes).collect() })
}
