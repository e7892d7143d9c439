//! Accepts connections on one port, within the limits, until the server stops.

use std::net::SocketAddr;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use callgauge_collector::receive::Limits;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long a closing connection has to take its last reply.
const LAST_REPLY_TIME: Duration = Duration::from_secs(5);

/// What the connections of all ports share.
pub struct Connections {
    tls: Option<TlsAcceptor>,
    protocols: auto::Builder<TokioExecutor>,
    limits: Limits,
    turned_away: Counter,
    stopping: CancellationToken,
    open: TaskTracker,
}

impl Connections {
    pub fn new(tls: Option<TlsAcceptor>, limits: &Limits, registry: &mut Registry) -> Arc<Self> {
        let mut protocols = auto::Builder::new(TokioExecutor::new());
        protocols.http1().max_buf_size(256 << 10);
        // With these sizes a usual batch arrives in a few frames, with no wait for flow control.
        protocols
            .http2()
            .max_frame_size(256 << 10)
            .initial_stream_window_size(4 << 20)
            .initial_connection_window_size(4 << 20);
        let turned_away = Counter::default();
        registry.register("connections_refused", "Connections closed at once, for being too many", turned_away.clone());
        let (stopping, open) = (CancellationToken::new(), TaskTracker::new());
        Arc::new(Self { tls, protocols, limits: limits.clone(), turned_away, stopping, open })
    }

    /// Serves `routes` on a port in the background, and returns its URL.
    pub async fn listen(self: &Arc<Self>, address: SocketAddr, routes: Router) -> std::io::Result<String> {
        let listener = TcpListener::bind(address).await?;
        let url = format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, listener.local_addr()?);
        self.open.spawn(self.stopping.clone().run_until_cancelled_owned(self.clone().accept(listener, routes)));
        Ok(url)
    }

    /// Closes the ports, and returns when every request that had begun has its reply.
    pub async fn drain(&self) {
        self.stopping.cancel();
        self.open.close();
        self.open.wait().await;
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, routes: Router) {
        let places = Arc::new(Semaphore::new(self.limits.connections.get().into()));
        loop {
            match (listener.accept().await, places.clone().try_acquire_owned()) {
                (Ok((stream, _)), Ok(place)) => {
                    let connection = self.clone().connect(stream, routes.clone());
                    self.open.spawn(async move { (connection.await, place) });
                }
                (Ok(_), Err(_)) => drop(self.turned_away.inc()),
                (Err(error), _) => {
                    // Mostly the process is out of file descriptors, which lasts until a connection closes.
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }

    async fn connect(self: Arc<Self>, stream: TcpStream, routes: Router) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else { return self.converse(stream, routes).await };
        let handshake = self.stopping.run_until_cancelled(timeout(self.limits.client_time(), tls.accept(stream)));
        if let Some(Ok(Ok(stream))) = handshake.await {
            self.converse(stream, routes).await;
        }
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, routes: Router) {
        let activity = Activity::default();
        let counted = middleware::from_fn_with_state(activity.clone(), Activity::count);
        let service = TowerToHyperService::new(Router::new().fallback_service(routes).layer(counted));
        let mut connection = pin!(self.protocols.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            _ = connection.as_mut() => return,
            () = activity.idle_for(self.limits.client_time()) => {}
            () = self.stopping.cancelled() => {}
        }
        connection.as_mut().graceful_shutdown();
        tokio::select! {
            _ = connection => {}
            () = activity.idle_for(LAST_REPLY_TIME) => {}
        }
    }
}

/// The number of requests that one connection has in progress. Watching it bounds silence, headers that trickle in
/// and replies that are never read, in either version of HTTP.
#[derive(Clone, Default)]
struct Activity(watch::Sender<usize>);

impl Activity {
    async fn count(State(activity): State<Self>, request: Request, next: Next) -> Response {
        activity.0.send_modify(|count| *count += 1);
        let _in_progress = InProgress(activity);
        next.run(request).await
    }

    async fn idle_for(&self, time: Duration) {
        let mut requests = self.0.subscribe();
        while requests.wait_for(|count| *count == 0).await.is_ok() && timeout(time, requests.changed()).await.is_ok() {}
    }
}

/// Ends a request's count, also when its client hangs up.
struct InProgress(Activity);

impl Drop for InProgress {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= 1);
    }
}

pub fn tls_acceptor(certificate: &Path, key: &Path) -> anyhow::Result<TlsAcceptor> {
    let unreadable = || format!("cannot read a PEM certificate from {}", certificate.display());
    let chain: Vec<_> =
        CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect).with_context(unreadable)?;
    anyhow::ensure!(!chain.is_empty(), unreadable());
    // The parser's own message may quote a line of the key.
    let private = PrivateKeyDer::from_pem_file(key).ok();
    let private = private.with_context(|| format!("cannot read a PEM private key from {}", key.display()))?;
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is what the S3 client links already")]
    let mut config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(chain, private)
        .with_context(|| format!("cannot use {} with the key in {}", certificate.display(), key.display()))?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(TlsAcceptor::from(Arc::new(config)))
}
