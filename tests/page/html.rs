//! Reads the page's HTML as a person would, with no browser.

use crate::serve::{Ask, Server};

#[track_caller]
pub fn page(server: &Server, address: &str) -> String {
    let reply = server.get(&format!("/{address}")).reply();
    assert_eq!(reply.status, 200, "{address}: {}", text(&reply.text()));
    reply.text()
}

/// What a reader sees, still escaped.
pub fn text(html: &str) -> String {
    let body = html.split_once("</head>").map_or(html, |(_, body)| body);
    let pieces = body.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
    Vec::from_iter(pieces.flat_map(str::split_whitespace)).join(" ")
}

#[track_caller]
pub fn in_order(html: &str, parts: &[&str]) {
    let shown = text(html);
    parts.iter().fold(shown.as_str(), |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in its place in {shown}")).1
    });
}

/// Each link's address and text.
fn anchors(html: &str) -> impl Iterator<Item = (String, String)> {
    html.split("<a ").skip(1).filter_map(|rest| {
        let address = rest.split_once('>')?.0.split_once("href=\"")?.1.split('"').next()?;
        Some((address.replace("&amp;", "&"), text(rest.split_once("</a>")?.0)))
    })
}

pub fn links(html: &str) -> Vec<String> {
    anchors(html).map(|(address, _)| address).collect()
}

#[track_caller]
pub fn link_with(html: &str, part: &str) -> String {
    links(html).into_iter().find(|link| link.contains(part)).unwrap_or_else(|| panic!("no link has {part}"))
}

#[track_caller]
pub fn link_named(html: &str, start: &str) -> String {
    let found = anchors(html).find(|(_, text)| text.starts_with(start));
    found.unwrap_or_else(|| panic!("no link says `{start}` in {}", text(html))).0
}

/// The texts of a menu's options.
#[track_caller]
pub fn options(html: &str, name: &str) -> Vec<String> {
    let menu = html.split_once(&format!("<select name=\"{name}\">")).unwrap().1.split_once("</select>").unwrap().0;
    menu.split("<option").skip(1).map(text).collect()
}
