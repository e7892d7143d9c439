//! `callgauge serve`: the collector and the API, on three ports.

mod access;
mod collectors;
mod health;
mod ingest;
mod labels;
mod listener;
mod notifications;
mod own_traces;
mod session;
mod tokens;
mod upkeep;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use axum::Router;
use axum::http::{HeaderName, HeaderValue, StatusCode, Uri};
use axum::response::IntoResponse;
use callgauge_analyzer::Analyzer;
use callgauge_analyzer::sandbox::{self, Sandbox};
use callgauge_collector::receive::{CurrentCollector, Refusal};
use callgauge_store::{Scope, Store};
use callgauge_web::api::{Api, Problem, Setup, narrowed_by_team};
use callgauge_web::page;
use itertools::Itertools;
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::DropGuard;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::set_header::SetResponseHeaderLayer;
use tower_http::timeout::TimeoutLayer;

use self::access::{Guard, Routes, refuse_on_api};
use self::collectors::Collectors;
use self::ingest::Ingest;
use self::listener::Connections;
use self::notifications::Notifications;
use self::own_traces::OwnTraces;
pub use self::tokens::INGEST_TOKEN;
use self::tokens::{READ_TOKEN, Token};
use self::upkeep::Upkeep;
use crate::context::Context;
use crate::terminal::note;

/// How long requests in flight have to end, within the 30 seconds that Kubernetes allows by default.
const DRAIN_TIME: Duration = Duration::from_secs(20);

/// Receive OTLP traces and logs, and serve the page and the HTTP API
#[derive(clap::Args)]
#[command(after_help = "\
Tokens come from the environment: CALLGAUGE_INGEST_TOKEN for OTLP and labels, CALLGAUGE_READ_TOKEN for the API.
Those of a team end in its name, such as CALLGAUGE_READ_TOKEN_PAYMENTS.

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
    let tokens = tokens::read(&context.config)?;
    tokens::refuse_those_of_unknown_teams(&tokens)?;
    serve_until_stopped(args, &context, &tokens, "").await.map(|()| ExitCode::SUCCESS)
}

/// Serves both halves until SIGINT or SIGTERM. `first_view` is the query string of the page to look at first.
pub async fn serve(listening: Listening, context: &Context, first_view: &str) -> anyhow::Result<()> {
    let tokens = tokens::read(&context.config)?;
    serve_until_stopped(Args { role: None, tools: Vec::new(), listening }, context, &tokens, first_view).await
}

async fn serve_until_stopped(
    Args { role, tools, listening }: Args,
    context: &Context,
    tokens: &[Token],
    first_view: &str,
) -> anyhow::Result<()> {
    log_panics_without_their_message();
    let collects = role != Some(Role::Api);
    let otlp_ports = [listening.otlp_grpc, listening.otlp_http];
    let senders = collects.then(|| Guard::new(INGEST_TOKEN, tokens, &otlp_ports, &listening.access)).transpose()?;
    let teams = context.scope.teams().flatten().collect_vec();
    let senders = senders.map(|guard| guard.serving(&teams, !context.has_one_destination()));
    let readers = Guard::new(READ_TOKEN, tokens, &[listening.api], &listening.access)?.serving(&teams, false);
    anyhow::ensure!(tools.is_empty() || context.has_one_destination(), "--tools is for one store; give --team once");
    let tls = listening.tls_cert.zip(listening.tls_key);
    let tls = tls.map(|(certificate, key)| listener::tls_acceptor(&certificate, &key)).transpose()?;
    let has_tls = tls.is_some();
    let traces = OwnTraces::new(listening.own_traces.as_ref())?;
    let mut stop_signals = StopSignals::watch()?;

    let stores = context.stores()?;
    stores.check_teams().await?;
    let limits = &context.config.limits;
    let mut registry = Registry::with_prefix("callgauge");
    let connections = Connections::new(tls, limits, &mut registry);
    let listen = async |flag, address, routes| {
        let listening = connections.listen(address, routes).await;
        listening.with_context(|| format!("cannot listen on {address}, which {flag} sets"))
    };

    // Queries get their own connection to a bucket. It runs on the threads that opened it, and ingest must not wait on
    // those of queries.
    let is_bucket = stores.first().is_bucket();
    let queried = if is_bucket { context.stores()? } else { stores.clone() };
    let mut handles = stores.members().iter().chain(queried.members()).map(|member| member.store.clone()).collect_vec();
    let (config, analyzer) = (&context.config, context.analyzer_of(queried.clone()));
    let api = start_api(context, analyzer.clone())?;
    let analyzer_of = |team: Option<&str>| {
        context.analyzer_of(queried.within(team.map_or_else(|| context.scope.one(None), Scope::alone)))
    };

    let mut banner = format!("Store      {}\n", context.data);
    if !teams.is_empty() {
        banner += &format!("Teams      {}\n", teams.join(", "));
    }
    let mut otlp = None;
    let (mut writing, mut _upkeep) = (Router::new(), Vec::new());
    if let Some(senders) = senders {
        let api_of = |team: Option<&str>| api.reading_only(analyzer_of(team));
        let ingest = Ingest::start(context, &stores, &tools, api_of, &traces, &mut registry).await?;
        let receiver = ingest.receiver.context("there is no store to write to")?;
        let routes = senders.protect(ingest.otlp, move |request, refusal| receiver.refuse(request, refusal));
        let grpc = listen("--otlp-grpc", listening.otlp_grpc, routes.clone()).await?;
        let http = listen("--otlp-http", listening.otlp_http, routes).await?;
        handles.extend(ingest.labelled);
        writing = senders.at(listening.api, &listening.access).protect(ingest.labels, refuse_on_api);
        _upkeep = ingest.upkeep;
        banner += &format!("OTLP/gRPC  {grpc}\nOTLP/HTTP  {http}\n");
        otlp = Some((http, senders));
    } else {
        // The stores are read once before serving, or a load balancer would admit a server whose every query fails.
        for member in stores.members() {
            member.store.backlog().await?;
        }
    }

    let answers = role != Some(Role::Collector);
    let sender =
        |team: Option<&str>| otlp.as_ref().and_then(|(endpoint, senders)| sender_settings(endpoint, senders, team));
    let routes_of = |api: &Arc<Api>, metrics: Router, team: Option<&str>| {
        let reading = if answers { metrics.merge(traces.around_api(api.reading())) } else { metrics };
        (
            reading.fallback(health::not_found),
            traces.around_api(narrowed_by_team(page::router(api.clone(), sender(team)))),
        )
    };
    let (mut reading, mut pages) = (Routes::default(), Routes::default());
    (reading.plain, pages.plain) = routes_of(&api, health::metrics(registry, handles), None);
    for team in readers.tokens().iter().filter_map(|token| token.team.as_deref()) {
        let own = routes_of(&api.reading_only(analyzer_of(Some(team))), health::withheld_metrics(), Some(team));
        reading.teams.0.insert(team.into(), own.0);
        pages.teams.0.insert(team.into(), own.1);
    }
    let pages = if answers { session::protect(pages, &readers, has_tls) } else { Router::new() };
    let reading = readers.protect(reading, refuse_on_api);
    let routes = reading.merge(pages).merge(writing).merge(health::healthz());
    let request_time = limits.client_time() + context.config.api.query_time();
    let url = listen("--api", listening.api, harden(routes, request_time)).await?;
    if answers {
        banner += &format!("Page       {url}/{first_view}\n");
    }
    let how_to_send = sender(None).map(|settings| {
        let settings = settings.replace('\n', "\n  ");
        format!("\n\nTo send traces here, start your agent with:\n  {settings}\nThen see what they show with `callgauge report`.")
    });
    note(format_args!("{banner}API        {url}{}", how_to_send.unwrap_or_default()));

    // The webhooks of all teams are told only by a server that sees them all.
    let of_all = context.scope.is_whole().then_some((analyzer, &config.notify[..]));
    let of_teams = teams.iter().map(|team| (analyzer_of(Some(team)), &config.teams[*team].notify[..]));
    let notifications = Notifications::start(of_all.into_iter().chain(of_teams).collect(), config)?;
    stop_signals.next().await;
    note("Stopping: finishing the requests in flight.");
    tokio::select! {
        _ = futures::future::join(connections.drain(), notifications.finish()) => traces.finish().await,
        () = tokio::time::sleep(DRAIN_TIME) => note("Some requests were cut off; their senders will retry."),
        () = stop_signals.next() => {}
    }
    Ok(())
}

fn start_api(context: &Context, analyzer: Analyzer) -> std::io::Result<Arc<Api>> {
    let config = &context.config;
    let worker = sandbox::Setup {
        location: context.data.clone(),
        scope: context.scope.clone(),
        timeout: config.store.timeout.0,
        tiers: config.tiers.clone(),
        aliases: config.aliases.clone(),
        limits: config.api.sql_limits(),
    };
    let (advice, trace_url) = (config.advice.clone(), config.trace_url.clone());
    let sandbox = Sandbox::new(super::sql_worker::NAME, worker);
    Api::start(analyzer, Setup { settings: config.api, advice, trace_url, sandbox })
}

/// A collector that follows the store's key. The store is compacted until the guard is dropped.
pub async fn collect_in_the_background(
    context: &Context,
    store: &Store,
) -> anyhow::Result<(CurrentCollector, DropGuard)> {
    let collectors = Collectors::start(context, store, &[]).await?;
    let collector = collectors.current();
    Ok((collector, Upkeep::new(OwnTraces::new(None)?, &mut Registry::default()).start(store.clone(), collectors)?))
}

/// The shell commands that point an agent at this server, one on each line. A team gets them only if it has a token.
fn sender_settings(endpoint: &str, senders: &Guard, team: Option<&str>) -> Option<String> {
    let token = senders.tokens().iter().find(|token| team.is_none() || token.team.as_deref() == team);
    let mut lines =
        format!("export OTEL_EXPORTER_OTLP_ENDPOINT={endpoint}\nexport OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf");
    if let Some(variable) = token.map(Token::variable) {
        lines += &format!("\nexport OTEL_EXPORTER_OTLP_HEADERS=\"Authorization=Bearer%20${variable}\"");
    }
    (team.is_none() || token.is_some()).then_some(lines)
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
