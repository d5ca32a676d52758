//! Where a request comes from, for rate limits.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::request::Parts;

use super::{Answer, Problem};

/// The other end of a request's connection.
#[derive(Clone, Copy)]
pub(crate) struct Peer {
    pub(crate) ip: IpAddr,
    pub(crate) is_trusted_proxy: bool,
}

/// Of IPv6 it keeps the first 64 bits, since one subscriber can choose the rest at will.
#[derive(Clone, Copy)]
pub(super) struct ClientAddress(IpAddr);

impl<S: Send + Sync> FromRequestParts<S> for ClientAddress {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let peer =
            parts.extensions.get::<Peer>().ok_or_else(|| Problem::invalid("The request has no peer."))?;
        let forwarded = peer.is_trusted_proxy.then(|| forwarded_for(&parts.headers)).flatten();
        Ok(Self(match forwarded.unwrap_or(peer.ip).to_canonical() {
            IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
            ip => ip,
        }))
    }
}

impl fmt::Display for ClientAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The last entry is the proxy's own. Those before it are whatever the client sent.
fn forwarded_for(headers: &HeaderMap) -> Option<IpAddr> {
    let value = headers.get_all("x-forwarded-for").iter().next_back()?;
    let last = str::from_utf8(value.as_bytes().rsplit(|byte| *byte == b',').next()?).ok()?.trim();
    last.parse().or_else(|_| last.parse().map(|address: SocketAddr| address.ip())).ok()
}
