//! The headers that a relay reads or drops.

use hyper::HeaderMap;
use hyper::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, TRANSFER_ENCODING, UPGRADE};

const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

fn listed(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers
        .get_all(name)
        .into_iter()
        .filter_map(|list| list.to_str().ok())
        .flat_map(|list| list.split(','))
        .map(str::trim)
}

/// Drops the headers that describe one connection and not the message.
pub fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let is_hop_by_hop = |name: &&HeaderName| {
        HOP_BY_HOP.contains(&name.as_str())
            || listed(headers, CONNECTION).any(|listed| listed.eq_ignore_ascii_case(name.as_str()))
            // Beside chunks, a length means nothing.
            || (*name == CONTENT_LENGTH && headers.contains_key(TRANSFER_ENCODING))
    };
    for name in Vec::from_iter(headers.keys().filter(is_hop_by_hop).cloned()) {
        headers.remove(name);
    }
}

pub fn asks_for_a_websocket(headers: &HeaderMap) -> bool {
    listed(headers, UPGRADE).any(|protocol| protocol.eq_ignore_ascii_case("websocket"))
}

pub fn is_event_stream(headers: &HeaderMap) -> bool {
    const TYPE: &[u8] = b"text/event-stream";
    let start = headers.get(CONTENT_TYPE).and_then(|kind| kind.as_bytes().get(..TYPE.len()));
    start.is_some_and(|start| start.eq_ignore_ascii_case(TYPE))
}
