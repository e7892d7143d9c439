//! A first minute: an empty page, and an agent that the OpenTelemetry SDK instruments.

use opentelemetry::trace::{Span, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;

use super::CONFIG;
use super::browser::Browser;
use crate::serve::{Server, eventually};
use crate::support::Scratch;

/// Runs an agent whose one call times out, and gives its trace's id.
fn run_an_agent(endpoint: &str) -> String {
    let exporter = SpanExporter::builder().with_http().with_endpoint(format!("{endpoint}/v1/traces")).build().unwrap();
    let resource = Resource::builder_empty().with_service_name("shop").build();
    let provider = SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build();
    let tracer = provider.tracer("agent");
    let start = |operation: &'static str, name: KeyValue, parent: &Context| {
        let attributes = [KeyValue::new("gen_ai.operation.name", operation), name];
        tracer.span_builder(operation).with_attributes(attributes).start_with_context(&tracer, parent)
    };
    let run =
        Context::new().with_span(start("invoke_agent", KeyValue::new("gen_ai.agent.name", "helper"), &Context::new()));
    let mut call = start("execute_tool", KeyValue::new("gen_ai.tool.name", "get_order"), &run);
    call.set_status(Status::error("the request timed out"));
    call.end();
    run.span().end();
    provider.shutdown().unwrap();
    call.span_context().trace_id().to_string()
}

#[test]
#[ignore = "needs chromium and chromedriver on the PATH"]
fn an_empty_page_says_where_to_send_and_notices_the_first_run() {
    let scratch = Scratch::new();
    let (server, browser) = (Server::with_config(&scratch, CONFIG), Browser::start());
    browser.open(&server.api);
    let endpoint = browser.evaluate("document.body.innerText.match(/OTLP_ENDPOINT=(.*)/)[1]");
    assert_eq!(endpoint, server.http);
    let trace = run_an_agent(&server.http);

    eventually(|| {
        browser.evaluate("document.title.startsWith('Overview') && document.readyState == 'complete'") == true
    });
    browser.assert_shows(&["1 run · 1 call", "get_order failed in 1 call"]);
    assert_eq!(browser.evaluate("document.querySelector('meta[http-equiv=refresh]')"), serde_json::Value::Null);
    browser.follow("//*[@aria-label='Errors']//a");
    browser.follow("//*[@aria-label='Runs']//a");
    browser.assert_shows(&[&format!("Run {trace}"), "timeout"]);
    assert_eq!(
        browser.evaluate("document.querySelector('.call a.trace').href"),
        format!("https://traces.example/{trace}")
    );
}
