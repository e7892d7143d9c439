//! Opens connections to an upstream, through the user's `HTTPS_PROXY` where the agent would have used it.

use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use hyper::Uri;
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};
use tower_service::Service;

use super::body::BoxError;

pub type Connector = HttpsConnector<Route>;

#[derive(Clone)]
pub enum Route {
    Direct(HttpConnector),
    Tunnel(Box<Tunnel<HttpConnector>>),
}

/// The system's certificates are read only for an upstream that needs them.
pub fn connector(upstream: &Uri) -> io::Result<Connector> {
    let is_secure = upstream.scheme_str() == Some("https");
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    tcp.enforce_http(false);
    let proxy = (is_secure && !is_loopback(upstream)).then(|| Matcher::from_env().intercept(upstream)).flatten();
    let route = match proxy {
        None => Route::Direct(tcp),
        Some(proxy) if proxy.uri().scheme_str() == Some("http") => {
            let tunnel = Tunnel::new(proxy.uri().clone(), tcp);
            Route::Tunnel(proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth).into())
        }
        Some(_) => return Err(io::Error::other("HTTPS_PROXY or ALL_PROXY names a proxy that is not http://")),
    };
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is what the S3 client links already")]
    let provider = Arc::new(crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let tls = tls.map_err(io::Error::other)?;
    let tls = if is_secure { tls.with_native_roots()? } else { tls.with_root_certificates(RootCertStore::empty()) };
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth());
    Ok(builder.https_or_http().enable_http1().wrap_connector(route))
}

fn is_loopback(address: &Uri) -> bool {
    let host = address.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

impl Service<Uri> for Route {
    type Response = TokioIo<TcpStream>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, upstream: Uri) -> Self::Future {
        match self {
            Self::Direct(tcp) => tcp.call(upstream).err_into().boxed(),
            Self::Tunnel(tunnel) => tunnel.call(upstream).err_into().boxed(),
        }
    }
}
