//! callgauge's traces of itself: a span for each accepted OTLP request, API request and compaction.
//!
//! Exporting them is an OTLP request too, and may come back here by way of any number of collectors. So a request that
//! holds only these spans gets no span, nor does a refused one, whose content is unknown.

use std::time::SystemTime;

use anyhow::{Context as _, ensure};
use axum::Router;
use axum::extract::{MatchedPath, Request};
use axum::http::Uri;
use axum::middleware::{self, Next};
use axum::response::Response;
use callgauge_collector::receive::{Accepted, OWN_SCOPE};
use opentelemetry::KeyValue;
use opentelemetry::trace::{Span, SpanBuilder, SpanKind, Status, TracerProvider};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;

/// The exporter of callgauge's own traces. It does nothing unless it was given an endpoint.
#[derive(Clone)]
pub struct OwnTraces(Option<SdkTracerProvider>);

impl OwnTraces {
    pub fn new(endpoint: Option<&Uri>) -> anyhow::Result<Self> {
        let Some(endpoint) = endpoint else { return Ok(Self(None)) };
        ensure!(endpoint.scheme_str() == Some("http"), "--own-traces takes an http:// URL");
        let path = if endpoint.path() == "/" { "v1/traces" } else { "" };
        let exporter = SpanExporter::builder().with_http().with_endpoint(format!("{endpoint}{path}")).build();
        let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
        let provider = SdkTracerProvider::builder()
            .with_resource(Resource::builder().with_service_name("callgauge").with_attribute(version).build())
            .with_batch_exporter(exporter.context("cannot export to --own-traces")?);
        Ok(Self(Some(provider.build())))
    }

    pub fn around_otlp(&self, routes: Router) -> Router {
        self.around(routes, |response| {
            let accepted = response.extensions().get::<Accepted>().filter(|accepted| !accepted.own)?;
            let counts =
                [("callgauge.records.received", accepted.received), ("callgauge.records.stored", accepted.stored())];
            Some(counts.map(|(key, count)| KeyValue::new(key, count as i64)).into())
        })
    }

    pub fn around_api(&self, routes: Router) -> Router {
        self.around(routes, |response| {
            Some(vec![KeyValue::new("http.response.status_code", i64::from(response.status().as_u16()))])
        })
    }

    /// Gives each request to `routes` a span. It is named for the route, so no id or parameter of a request gets into
    /// it.
    fn around(&self, routes: Router, describe: fn(&Response) -> Option<Vec<KeyValue>>) -> Router {
        if self.0.is_none() {
            return routes;
        }
        let traces = self.clone();
        routes.route_layer(middleware::from_fn(move |route: MatchedPath, request: Request, next: Next| {
            let traces = traces.clone();
            async move {
                let span = Self::begin(format!("{} {}", request.method(), route.as_str())).with_kind(SpanKind::Server);
                let response = next.run(request).await;
                if let Some(attributes) = describe(&response) {
                    traces.end(span.with_attributes(attributes), response.status().is_server_error());
                }
                response
            }
        }))
    }

    pub fn begin(name: String) -> SpanBuilder {
        SpanBuilder::from_name(name).with_start_time(SystemTime::now())
    }

    pub fn end(&self, span: SpanBuilder, failed: bool) {
        if let Some(provider) = &self.0 {
            let mut span = span.start(&provider.tracer(OWN_SCOPE));
            span.set_status(if failed { Status::error("") } else { Status::Unset });
            span.end();
        }
    }

    /// Exports the spans that are still waiting.
    pub async fn finish(self) {
        if let Some(provider) = self.0
            && let Ok(Err(error)) = tokio::task::spawn_blocking(move || provider.shutdown()).await
        {
            tracing::warn!("the last of callgauge's own traces were not exported: {error}");
        }
    }
}
