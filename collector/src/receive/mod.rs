//! Receives OTLP over HTTP and gRPC.
//!
//! Both transports lead to one [`Receiver`]. A request is admitted before its body is read, decoded and judged on
//! a worker thread, and answered only once its evidence is durable. Any other end is a [`Refusal`].

mod body;
mod browser;
mod buffers;
mod grpc;
mod http;
mod limits;
mod metrics;
mod receiver;
mod reply;
mod respond;
mod workers;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;

pub use self::browser::{WebPage, web_page};
pub use self::http::presented_token;
pub use self::limits::Limits;
pub use self::receiver::{CurrentCollector, Receiver};
pub use self::reply::{Accepted, OWN_SCOPE, Refusal};

impl Receiver {
    /// The routes of both transports, so that a sender which mixes up the two ports is served too. The response to an
    /// accepted request has [`Accepted`] among its extensions.
    pub fn router(self: &Arc<Self>) -> Router {
        let unknown = async |receiver: State<Arc<Self>>, request| receiver.refuse(request, Refusal::UnknownPath);
        http::routes().merge(grpc::routes()).fallback(unknown).with_state(self.clone())
    }
}
