//! TLS towards clients, with a certificate that is read again whenever its files change.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs, io};

use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use toolrail_io::BatchedStream;

use super::{HttpService, http2};

const RENEWAL_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// The first byte of a TLS handshake.
const HANDSHAKE_RECORD: u8 = 22;
const HTTP2: &[u8] = b"h2";
const NOT_TLS: &str = "HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: 39\r\n\r\n\
                       this port speaks TLS; use an https URL\n";

/// A certificate in PEM files. A new one serves new connections, and open ones go on.
pub struct Tls {
    current: Mutex<Loaded>,
}

#[derive(Clone)]
struct Loaded {
    /// The certificate's file and the key's.
    paths: [PathBuf; 2],
    contents: [Vec<u8>; 2],
    acceptor: TlsAcceptor,
}

impl Tls {
    /// Reads the certificate, with its chain, and its private key.
    ///
    /// # Errors
    /// If a file cannot be read or holds something else, or the key is not the certificate's.
    pub fn from_files(cert: &Path, key: &Path) -> io::Result<Self> {
        let paths = [cert, key].map(Path::to_owned);
        let contents = read(&paths)?;
        let current = Loaded::new(paths, contents)?.into();
        Ok(Self { current })
    }

    /// Goes on with the certificate and the files of `other`.
    pub fn replace(&self, other: Self) {
        *self.current.lock() = other.current.into_inner();
    }

    /// A renewal is rarely one step, so files that do not fit together leave the old certificate in use.
    pub(super) async fn follow_renewals(self: Arc<Self>) {
        let mut last_problem = None;
        loop {
            tokio::time::sleep(RENEWAL_CHECK_INTERVAL).await;
            let tls = self.clone();
            let renewed = tokio::task::spawn_blocking(move || tls.renew()).await;
            let problem = renewed
                .ok()
                .and_then(Result::err)
                .map(|error| error.to_string());
            if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
                tracing::warn!("the old TLS certificate stays in use: {problem}");
            }
            last_problem = problem;
        }
    }

    fn renew(&self) -> io::Result<()> {
        let old = self.current.lock().clone();
        let contents = read(&old.paths)?;
        if contents == old.contents {
            return Ok(());
        }
        let new = Loaded::new(old.paths, contents)?;
        let mut current = self.current.lock();
        if current.paths == new.paths {
            *current = new;
            tracing::info!("new connections get the renewed TLS certificate");
        }
        Ok(())
    }

    pub(super) async fn serve(
        &self,
        stream: BatchedStream,
        first_byte: u8,
        service: &HttpService,
        local: Option<IpAddr>,
        client: Option<SocketAddr>,
    ) {
        let server = service.server();
        if first_byte != HANDSHAKE_RECORD {
            let _ = timeout(server.options.request_timeout, refuse_plain(stream)).await;
            return;
        }
        let acceptor = self.current.lock().acceptor.clone();
        let handshake = timeout(server.options.request_timeout, acceptor.accept(stream));
        match server.stopping.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) if stream.get_ref().1.alpn_protocol() == Some(HTTP2) => {
                http2::serve(service, stream, local, client).await;
            }
            Some(Ok(Ok(stream))) => service.serve_client(stream, local, client).await,
            Some(Ok(Err(error))) => tracing::debug!(%error, "a client's TLS handshake failed"),
            _ => {}
        }
    }
}

impl Loaded {
    fn new(paths: [PathBuf; 2], contents: [Vec<u8>; 2]) -> io::Result<Self> {
        let [cert_file, key_file] = paths.each_ref().map(|path| path.display());
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&contents[0]).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| {
            io::Error::other(format!("{cert_file} holds no certificate in PEM form"))
        })?;
        // The parser's own message could quote the key.
        let key = PrivateKeyDer::from_pem_slice(&contents[1]).map_err(|_| {
            io::Error::other(format!(
                "{key_file} holds no private key in PEM form, or one with a passphrase"
            ))
        })?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|error| {
            io::Error::other(match error {
                rustls::Error::InconsistentKeys(_) => {
                    format!("{key_file} is not the key of the first certificate in {cert_file}")
                }
                _ => format!("{cert_file} and {key_file} cannot be used: {error}"),
            })
        })?;
        config.alpn_protocols = vec![HTTP2.into(), b"http/1.1".into()];
        Ok(Self {
            acceptor: Arc::new(config).into(),
            paths,
            contents,
        })
    }
}

fn read(paths: &[PathBuf; 2]) -> io::Result<[Vec<u8>; 2]> {
    let [cert, key] = paths.each_ref().map(|path| {
        fs::read(path).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot read {}: {error}", path.display()),
            )
        })
    });
    Ok([cert?, key?])
}

/// The request is read to its end, since closing with it unread would discard the reply.
async fn refuse_plain(mut stream: BatchedStream) -> io::Result<u64> {
    stream.write_all(NOT_TLS.as_bytes()).await?;
    stream.shutdown().await?;
    tokio::io::copy(&mut stream.take(1 << 20), &mut tokio::io::sink()).await
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tls")
            .field(&self.current.lock().paths)
            .finish()
    }
}
