//! Looks host names up, and can keep one host away from some addresses.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use hyper_util::client::legacy::connect::dns::Name;
use tower::Service;

type Allows = dyn Fn(IpAddr) -> bool + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Resolver {
    /// Only this host is checked, so that a proxy may be anywhere.
    pub(crate) checked: Option<(String, Arc<Allows>)>,
}

impl Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let checked = self.checked.clone();
        Box::pin(async move {
            let mut found = Vec::from_iter(tokio::net::lookup_host((name.as_str(), 0)).await?);
            if let Some((_, allows)) = checked.filter(|(host, _)| host == name.as_str()) {
                found.retain(|address| allows(address.ip()));
                if found.is_empty() {
                    let reason = "a server may not point at that host's addresses";
                    return Err(io::Error::other(reason));
                }
            }
            Ok(found.into_iter())
        })
    }
}
