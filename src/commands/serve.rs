//! `callgauge serve`: the collector and the API, on three ports.

mod access;
mod collectors;
mod health;
mod labels;
mod listener;
mod notifications;
mod own_traces;
mod session;
mod upkeep;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context as _;
use axum::Router;
use axum::http::{HeaderName, HeaderValue, StatusCode, Uri};
use axum::response::IntoResponse;
use callgauge_analyzer::Analyzer;
use callgauge_analyzer::sandbox::{self, Sandbox};
use callgauge_collector::receive::{CurrentCollector, Receiver, Refusal};
use callgauge_store::Store;
use callgauge_web::api::{Api, Problem, Setup};
use callgauge_web::page;
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::DropGuard;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::set_header::SetResponseHeaderLayer;
use tower_http::timeout::TimeoutLayer;

pub use self::access::INGEST_TOKEN;
use self::access::{Guard, READ_TOKEN, refuse_on_api};
use self::collectors::Collectors;
use self::listener::Connections;
use self::notifications::Notifications;
use self::own_traces::OwnTraces;
use self::upkeep::Upkeep;
use crate::context::Context;
use crate::terminal::note;

/// How long requests in flight have to end, within the 30 seconds that Kubernetes allows by default.
const DRAIN_TIME: Duration = Duration::from_secs(20);

/// Receive OTLP traces and logs, and serve the page and the HTTP API
#[derive(clap::Args)]
#[command(after_help = "\
Tokens come from the environment: CALLGAUGE_INGEST_TOKEN for OTLP and labels, CALLGAUGE_READ_TOKEN for the API.

Examples:
  callgauge serve
  callgauge serve --tools tools.json
  callgauge serve --role collector --otlp-http 0.0.0.0:4318 --tls-cert cert.pem --tls-key key.pem")]
pub struct Args {
    /// Run one half only [default: both]
    #[arg(long, env = "CALLGAUGE_ROLE", ignore_case = true)]
    role: Option<Role>,
    /// Tool definitions to check arguments against: an MCP tools/list result, or an OpenAI or Anthropic tool list
    #[arg(long, value_name = "FILE")]
    tools: Vec<PathBuf>,
    #[command(flatten)]
    listening: Listening,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Role {
    /// Receive and compact; the API port answers no query
    Collector,
    /// Answer queries; nothing but the record of notifications is written, and no hash key is needed
    Api,
}

#[derive(clap::Args)]
pub struct Listening {
    /// Where to take OTLP over gRPC
    #[arg(long, env = "CALLGAUGE_OTLP_GRPC", value_name = "HOST:PORT", default_value = "127.0.0.1:4317", value_parser = address)]
    otlp_grpc: SocketAddr,
    /// Where to take OTLP over HTTP
    #[arg(long, env = "CALLGAUGE_OTLP_HTTP", value_name = "HOST:PORT", default_value = "127.0.0.1:4318", value_parser = address)]
    otlp_http: SocketAddr,
    /// Where to serve the page, the API, /healthz and /metrics
    #[arg(long, env = "CALLGAUGE_API", value_name = "HOST:PORT", default_value = "127.0.0.1:4319", value_parser = address)]
    api: SocketAddr,
    /// Serve every port over TLS, with this PEM certificate chain
    #[arg(long, env = "CALLGAUGE_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "CALLGAUGE_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    access: access::Options,
    /// Export callgauge's own traces to this OTLP/HTTP endpoint
    #[arg(long, env = "CALLGAUGE_OWN_TRACES", value_name = "URL")]
    own_traces: Option<Uri>,
}

/// Resolves an address. It prefers IPv4, which every client tries.
pub fn address(text: &str) -> anyhow::Result<SocketAddr> {
    let found = text.to_socket_addrs().map_err(|error| anyhow::anyhow!("{error}; write it like 127.0.0.1:4318"))?;
    found.min_by_key(SocketAddr::is_ipv6).context("the name has no address")
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    serve_until_stopped(args, &context, "").await.map(|()| ExitCode::SUCCESS)
}

/// Serves both halves until SIGINT or SIGTERM. `first_view` is the query string of the page to look at first.
pub async fn serve(listening: Listening, context: &Context, first_view: &str) -> anyhow::Result<()> {
    serve_until_stopped(Args { role: None, tools: Vec::new(), listening }, context, first_view).await
}

async fn serve_until_stopped(
    Args { role, tools, listening }: Args,
    context: &Context,
    first_view: &str,
) -> anyhow::Result<()> {
    log_panics_without_their_message();
    let collects = role != Some(Role::Api);
    let otlp_ports = [listening.otlp_grpc, listening.otlp_http];
    let senders = collects.then(|| Guard::new(INGEST_TOKEN, &otlp_ports, &listening.access)).transpose()?;
    let readers = Guard::new(READ_TOKEN, &[listening.api], &listening.access)?;
    let tls = listening.tls_cert.zip(listening.tls_key);
    let tls = tls.map(|(certificate, key)| listener::tls_acceptor(&certificate, &key)).transpose()?;
    let has_tls = tls.is_some();
    let traces = OwnTraces::new(listening.own_traces.as_ref())?;
    let mut stop_signals = StopSignals::watch()?;

    let store = context.store().await?;
    let limits = &context.config.limits;
    let mut registry = Registry::with_prefix("callgauge");
    let connections = Connections::new(tls, limits, &mut registry);
    let listen = async |flag, address, routes| {
        let listening = connections.listen(address, routes).await;
        listening.with_context(|| format!("cannot listen on {address}, which {flag} sets"))
    };

    // Queries get their own connection to a bucket. It runs on the threads that opened it, and ingest must not wait on
    // those of queries.
    let queried = if store.is_bucket() { context.store().await? } else { store.clone() };
    let mut stores = vec![store.clone(), queried.clone()];
    let config = &context.config;
    let (location, timeout, tiers) = (context.data.clone(), config.store.timeout.0, config.tiers.clone());
    let sandbox = Sandbox::new(
        super::sql_worker::NAME,
        sandbox::Setup { location, timeout, tiers, aliases: config.aliases.clone(), limits: config.api.sql_limits() },
    );
    let setup =
        Setup { settings: config.api, advice: config.advice.clone(), trace_url: config.trace_url.clone(), sandbox };
    let analyzer = Analyzer::new(queried, config.tiers.clone())
        .with_hash_key(context.hash_key.clone())
        .with_aliases(config.aliases.clone())
        .with_prices(config.prices.clone());
    let api = Api::start(analyzer.clone(), setup)?;

    let mut banner = format!("Store      {}\n", context.data);
    let mut how_to_send = String::new();
    let (mut writing, mut _upkeep) = (Router::new(), None);
    if let Some(senders) = senders {
        let collectors = Collectors::start(context, &store, &tools).await?;
        let collector = collectors.current();
        let receiver = Receiver::start(collector.clone(), store.writer(), limits, &mut registry)?;
        let routes = traces.around_otlp(receiver.router());
        let routes = senders.protect(routes, move |request, refusal| receiver.refuse(request, refusal));
        let grpc = listen("--otlp-grpc", listening.otlp_grpc, routes.clone()).await?;
        let http = listen("--otlp-http", listening.otlp_http, routes).await?;
        // A shared write runs on the threads of its first caller, so labels get a writer of their own.
        let labelled = context.store().await?;
        stores.push(labelled.clone());
        let routes = traces.around_api(api.writing(labels::labeller(collector, labelled)));
        writing = senders.at(listening.api, &listening.access).protect(routes, refuse_on_api);
        _upkeep = Some(Upkeep::start(store, collectors, traces.clone(), &mut registry)?);
        banner += &format!("OTLP/gRPC  {grpc}\nOTLP/HTTP  {http}\n");
        how_to_send = sender_settings(&http, senders.has_token());
    } else {
        // The store is read once before serving, or a load balancer would admit a server whose every query fails.
        store.backlog().await?;
    }

    let (mut reading, mut pages) = (health::metrics(registry, stores), Router::new());
    if role != Some(Role::Collector) {
        reading = reading.merge(traces.around_api(api.reading()));
        pages = session::protect(traces.around_api(page::router(api.clone())), &readers, has_tls);
    }
    let reading = readers.protect(reading.fallback(health::not_found), refuse_on_api);
    let routes = reading.merge(pages).merge(writing).merge(health::healthz());
    let request_time = limits.client_time() + context.config.api.query_time();
    let url = listen("--api", listening.api, harden(routes, request_time)).await?;
    if role != Some(Role::Collector) {
        banner += &format!("Page       {url}/{first_view}\n");
    }
    note(format_args!("{banner}API        {url}{how_to_send}"));

    let notifications = Notifications::start(analyzer, config)?;
    stop_signals.next().await;
    note("Stopping: finishing the requests in flight.");
    tokio::select! {
        _ = futures::future::join(connections.drain(), notifications.finish()) => traces.finish().await,
        () = tokio::time::sleep(DRAIN_TIME) => note("Some requests were cut off; their senders will retry."),
        () = stop_signals.next() => {}
    }
    Ok(())
}

/// A collector that follows the store's key. The store is compacted until the guard is dropped.
pub async fn collect_in_the_background(
    context: &Context,
    store: &Store,
) -> anyhow::Result<(CurrentCollector, DropGuard)> {
    let collectors = Collectors::start(context, store, &[]).await?;
    let collector = collectors.current();
    Ok((collector, Upkeep::start(store.clone(), collectors, OwnTraces::new(None)?, &mut Registry::default())?))
}

fn sender_settings(endpoint: &str, has_token: bool) -> String {
    let mut lines = format!(
        "\n\nTo send traces here, start your agent with:\n  export OTEL_EXPORTER_OTLP_ENDPOINT={endpoint}\n  \
         export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\n"
    );
    if has_token {
        lines += &format!("  export OTEL_EXPORTER_OTLP_HEADERS=\"Authorization=Bearer%20${INGEST_TOKEN}\"\n");
    }
    lines + "Then see what they show with `callgauge report`."
}

/// Adds the layers that every route of the API port gets. Queries have a shorter limit of their own, so `request_time`
/// ends only a slow body.
fn harden(routes: Router, request_time: Duration) -> Router {
    let header = |name, value| {
        SetResponseHeaderLayer::overriding(HeaderName::from_static(name), HeaderValue::from_static(value))
    };
    let crashed = |_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, Refusal::Crashed.to_string()).into_response();
    routes
        .layer(TimeoutLayer::with_status_code(StatusCode::REQUEST_TIMEOUT, request_time))
        .layer(CatchPanicLayer::custom(crashed))
        .layer(header("x-content-type-options", "nosniff"))
        .layer(header("cross-origin-resource-policy", "same-origin"))
}

/// Logs where a panic happened, but not its message, which may quote the text that was being read.
pub fn log_panics_without_their_message() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        tracing::error!("a bug in callgauge, at {place}: please report it");
    }));
}

struct StopSignals([tokio::signal::unix::Signal; 2]);

impl StopSignals {
    fn watch() -> std::io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
