//! A port that the agent calls in place of its upstream.
//!
//! Each port has a thread of its own, which also drives its upstream's connections. So a request wakes no other thread,
//! and never waits behind judging or storing.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use callgauge_collector::receive::{WebPage, web_page};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::body::{Body, full};
use super::headers::asks_for_a_websocket;
use super::upstream::HangUp;

pub struct Listener {
    pub address: SocketAddr,
    draining: CancellationToken,
    cut_off: DropGuard,
    ended: oneshot::Receiver<()>,
}

impl Listener {
    /// Gives each request to `handler`, except those of web pages and those for a WebSocket. `hosts` are the names that
    /// clients may call the port by, beside `localhost` and IP addresses. A request has its client's address as an extension.
    pub fn start<H, F>(address: SocketAddr, hosts: &[String], handler: H) -> io::Result<Self>
    where
        H: Fn(Request<Incoming>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<Response<Body>, HangUp>> + Send + 'static,
    {
        let socket = std::net::TcpListener::bind(address)?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let socket = {
            let _inside = runtime.enter();
            TcpListener::from_std(socket)?
        };
        let (draining, cut_off) = (CancellationToken::new(), CancellationToken::new());
        let port = Arc::new(Port { handler, hosts: hosts.to_vec(), draining: draining.clone() });
        let serving = cut_off.clone().run_until_cancelled_owned(port.serve(socket));
        let (end, ended) = oneshot::channel();
        std::thread::Builder::new().name("relay".into()).spawn(move || {
            runtime.block_on(serving);
            // This drops the connections, whose taps then see their ends.
            runtime.shutdown_background();
            drop(end);
        })?;
        Ok(Self { address, draining, cut_off: cut_off.drop_guard(), ended })
    }

    /// Closes the port, and lets the requests in flight go on until `patience` ends. By then every tap has ended.
    pub async fn stop(mut self, patience: impl Future) {
        self.draining.cancel();
        tokio::select! {
            _ = &mut self.ended => return,
            _ = patience => drop(self.cut_off),
        }
        let _ = self.ended.await;
    }
}

struct Port<H> {
    handler: H,
    hosts: Vec<String>,
    draining: CancellationToken,
}

impl<H, F> Port<H>
where
    H: Fn(Request<Incoming>) -> F + Send + Sync + 'static,
    F: Future<Output = Result<Response<Body>, HangUp>> + Send + 'static,
{
    async fn serve(self: Arc<Self>, socket: TcpListener) {
        let connections = TaskTracker::new();
        while let Some(accepted) = self.draining.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((stream, client)) => drop(connections.spawn(self.clone().converse(stream, client))),
                Err(error) => {
                    // Mostly the process is out of file descriptors, which lasts until a connection closes.
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
        drop(socket);
        connections.close();
        connections.wait().await;
    }

    async fn converse(self: Arc<Self>, stream: TcpStream, client: SocketAddr) {
        let _ = stream.set_nodelay(true);
        let service = service_fn(|mut request: Request<Incoming>| {
            request.extensions_mut().insert(client);
            let handled = self.refusal_of(&request).map_or_else(|| Ok((self.handler)(request)), Err);
            async move {
                match handled {
                    Ok(response) => response.await,
                    Err((status, reason)) => Ok(refusal(status, reason)),
                }
            }
        });
        let mut http = http1::Builder::new();
        http.auto_date_header(false).preserve_header_case(true);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
        if self.draining.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }

    fn refusal_of(&self, request: &Request<Incoming>) -> Option<(StatusCode, &'static str)> {
        let is_cross_site =
            request.headers().get("sec-fetch-site").is_some_and(|site| site != "none" && site != "same-origin");
        match web_page(request.uri(), request.headers(), &self.hosts).or(is_cross_site.then_some(WebPage::Origin)) {
            Some(WebPage::Host) => Some((
                StatusCode::FORBIDDEN,
                "the request's Host is not a name of this proxy: name it with --allow-host",
            )),
            Some(WebPage::Origin) => Some((StatusCode::FORBIDDEN, "web pages may not use this proxy")),
            // Codex falls back on plain HTTP at once on this status, and on no other.
            None => asks_for_a_websocket(request.headers())
                .then_some((StatusCode::UPGRADE_REQUIRED, "WebSockets are not relayed: use plain HTTP")),
        }
    }
}

/// The proxy's own answer, in the form in which model APIs give errors, so that SDKs show its reason.
pub fn refusal(status: StatusCode, reason: &str) -> Response<Body> {
    let error = serde_json::json!({"error": {"type": "proxy_refusal", "message": format!("callgauge: {reason}")}});
    let mut response = Response::new(full(error.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
