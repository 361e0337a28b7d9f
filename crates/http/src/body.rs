//! A response's body, read in pieces or whole within a limit.

use std::fmt;

use bytes::{Bytes, BytesMut};
use futures_util::FutureExt;
use http::Response;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use toolrail_error::{CallError, ErrorKind};
use toolrail_memory::Reservation;
use toolrail_wire::Limit;

use crate::failure::{Failure, in_doubt};
use crate::gzip::Gzip;
use crate::pool;

/// The body of a response. Reading it to its end frees its connection for another request;
/// dropping it earlier cancels the request.
pub struct ResponseBody {
    source: Source,
    gzip: Option<Box<Gzip>>,
}

pub(crate) enum Source {
    Pool(pool::Body),
    Reqwest(Box<reqwest::Response>),
}

impl ResponseBody {
    /// Makes the response read as if it had been sent with no content coding.
    pub(crate) fn decoded(mut response: Response<Source>) -> Result<Response<Self>, CallError> {
        let coding = response.headers().get(CONTENT_ENCODING);
        let coding = coding.map(|coding| coding.as_bytes().trim_ascii().to_ascii_lowercase());
        let gzip = match coding.as_deref() {
            Some(b"gzip" | b"x-gzip") => {
                response.headers_mut().remove(CONTENT_ENCODING);
                response.headers_mut().remove(CONTENT_LENGTH);
                Some(Box::new(Gzip::new()))
            }
            Some(coding @ (b"br" | b"zstd" | b"deflate" | b"compress"))
                if response.status().is_success() =>
            {
                let coding = coding.escape_ascii();
                let message = format!("the reply is in {coding}, though only gzip was accepted");
                return Err(in_doubt(ErrorKind::Protocol, message));
            }
            // Some servers put a character set here.
            _ => None,
        };
        Ok(response.map(|source| Self { source, gzip }))
    }

    /// The next piece, or `None` at the end. Safe to cancel.
    ///
    /// # Errors
    /// If the connection broke.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, CallError> {
        let chunk = match &mut self.gzip {
            None => self.source.chunk().await,
            Some(gzip) => self.source.unpacked_chunk(gzip).boxed().await,
        };
        chunk.map_err(Failure::of_reply)
    }

    /// The whole body.
    ///
    /// # Errors
    /// If the connection broke, or as soon as the body is known to be longer than `max` bytes
    /// or to find no room in the memory budget.
    pub async fn collect(self, max: usize) -> Result<Bytes, CallError> {
        self.collect_with(max, || ()).await
    }

    /// A body that comes in one piece is not copied. `on_more` is called for each further piece.
    ///
    /// # Errors
    /// As [`collect`](Self::collect).
    pub async fn collect_with(
        mut self,
        max: usize,
        on_more: impl Fn(),
    ) -> Result<Bytes, CallError> {
        let refused = |limit| in_doubt(ErrorKind::Limit, format!("the server's reply {limit}"));
        let stated = match &self.source {
            _ if self.gzip.is_some() => None,
            Source::Pool(body) => body.stated_length(),
            Source::Reqwest(body) => body.content_length(),
        };
        let stated = usize::try_from(stated.unwrap_or(0)).unwrap_or(usize::MAX);
        let mut reservation = Reservation::default();
        Limit::admit(stated, max, &mut reservation)
            .await
            .map_err(refused)?;
        let mut first = self.chunk().await?.unwrap_or_default();
        Limit::admit(first.len(), max, &mut reservation)
            .await
            .map_err(refused)?;
        let mut whole = BytesMut::new();
        while let Some(chunk) = self.chunk().await? {
            let length = first.len() + whole.len() + chunk.len();
            Limit::admit(length, max, &mut reservation)
                .await
                .map_err(refused)?;
            whole.reserve(stated.saturating_sub(whole.len()));
            whole.extend_from_slice(&std::mem::take(&mut first));
            whole.extend_from_slice(&chunk);
            on_more();
        }
        Ok(reservation.attach(if whole.is_empty() {
            first
        } else {
            whole.freeze()
        }))
    }
}

impl Source {
    async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        match self {
            Self::Pool(body) => body.chunk().await,
            Self::Reqwest(body) => body.chunk().boxed().await.map_err(Failure::from),
        }
    }

    async fn unpacked_chunk(&mut self, gzip: &mut Gzip) -> Result<Option<Bytes>, Failure> {
        loop {
            // A little input can hold much output, whose reading would not yield by itself.
            tokio::task::coop::consume_budget().await;
            if let Some(piece) = gzip.next_piece().map_err(Failure::broken)? {
                return Ok(Some(piece));
            }
            match self.chunk().await? {
                Some(input) => gzip.push(input),
                None => return gzip.finish().map(|()| None).map_err(Failure::broken),
            }
        }
    }
}

impl fmt::Debug for ResponseBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}
