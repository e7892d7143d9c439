//! A loopback port for each upstream, so that a key goes only where it would have gone.

use std::io;
use std::net::SocketAddr;

use crate::model::Route;

pub struct Ports<'a> {
    listen: &'a mut dyn FnMut(Route) -> io::Result<SocketAddr>,
    open: Vec<(Route, SocketAddr)>,
}

impl<'a> Ports<'a> {
    pub fn new(listen: &'a mut dyn FnMut(Route) -> io::Result<SocketAddr>) -> Self {
        Self { listen, open: Vec::new() }
    }

    pub fn port_for(&mut self, route: Route) -> io::Result<SocketAddr> {
        if let Some((_, port)) = self.open.iter().find(|(open, _)| *open == route) {
            return Ok(*port);
        }
        let port = (self.listen)(route.clone())?;
        self.open.push((route, port));
        Ok(port)
    }

    /// The same URL on the proxy: only its scheme, host and port change. It is `None` for what is no HTTP URL.
    pub fn relayed(&mut self, url: &str) -> io::Result<Option<String>> {
        let Some((scheme, rest)) = url.trim().split_once("://") else { return Ok(None) };
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (user, host) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let Ok(upstream) = format!("{scheme}://{host}").parse() else { return Ok(None) };
        Ok(Some(format!("http://{user}{}{path}", self.port_for(Route { upstream, chatgpt: None })?)))
    }
}
