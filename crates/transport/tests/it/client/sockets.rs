//! Our own HTTP client and a host program's must behave alike.

use serde_json::json;
use toolrail_auth::net;
use toolrail_transport::client::{Connector, Delivery, Http, HttpOptions};

use super::scripted::{Answer, Web, is_call_of, usual, whole};
use super::*;

fn both(web: &Web) -> [Connector; 2] {
    let general = net::client_builder(&web.url).build().unwrap();
    let general = Http::new(web.url.clone()).options(HttpOptions::with_client(general));
    [web.connector(), Connector::http(general)]
}

#[tokio::test]
async fn large_bodies_cross_whole_and_their_sockets_are_used_again() {
    let web = Web::start(|seen| {
        let body = usual(&seen.message).filter(|_| is_call_of(&seen.message, "chunked"))?;
        let (first, rest) = body.split_at(100);
        let chunks = [first, rest, ""].map(|chunk| format!("{:x}\r\n{chunk}\r\n", chunk.len()));
        let head = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";
        Some(Answer::Open(format!("{head}{}", chunks.concat())))
    });
    let web = web.await;
    let long = "0123456789".repeat(60_000);
    for connector in both(&web) {
        let connection = connect(&connector).await;
        let before = web.sockets();
        for tool in ["echo", "chunked"].repeat(4) {
            assert!(
                call(&connection, tool, json!({"text": long}))
                    .await
                    .unwrap()
                    == long
            );
        }
        assert!(web.sockets() <= before + 2);
    }
}

#[tokio::test]
async fn a_socket_that_the_server_ends_is_not_used_again() {
    for head in ["HTTP/1.1 200 OK\r\nconnection: close", "HTTP/1.0 200 OK"] {
        let answer = move |body| Answer::Closing(format!("{head}\r\n\r\n{body}"));
        let web = Web::start(move |seen| usual(&seen.message).map(answer)).await;
        for connector in both(&web) {
            let connection = connect(&connector).await;
            assert_echoes(&connection).await;
            assert_echoes(&connection).await;
        }
    }
}

#[tokio::test]
async fn a_socket_closed_while_idle_costs_no_call() {
    let web = Web::start(|seen| {
        let body = usual(&seen.message).filter(|_| is_call_of(&seen.message, "last"))?;
        let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}", body.len());
        Some(Answer::Closing(format!("{head}\r\n\r\n{body}")))
    });
    let web = web.await;
    for connector in both(&web) {
        let connection = connect(&connector).await;
        // On this one thread, the server has closed before the client reads the reply.
        call(&connection, "last", json!({"text": ""}))
            .await
            .unwrap();
        assert_echoes(&connection).await;
    }
    assert_eq!(web.seen(|seen| is_call_of(&seen.message, "echo")).len(), 2);
}

#[tokio::test]
async fn a_reply_that_breaks_off_is_not_asked_for_again() {
    for bytes in [
        "",
        "HTTP/1.1 200",
        "HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{",
        "\0\0\r\n\r\n",
    ] {
        let cut = move |_: &_| Answer::Closing(bytes.into());
        let web = Web::start(move |seen| {
            Some(seen)
                .filter(|seen| is_call_of(&seen.message, "cut"))
                .map(cut)
        });
        let web = web.await;
        for connector in both(&web) {
            let connection = connect(&connector).await;
            let error = call(&connection, "cut", json!({})).await.unwrap_err();
            assert_eq!(error.delivery(), Delivery::Unknown, "{bytes:?}: {error}");
            assert_echoes(&connection).await;
        }
        assert_eq!(web.seen(|seen| is_call_of(&seen.message, "cut")).len(), 2);
    }
}

#[tokio::test]
async fn only_a_few_redirects_that_keep_the_request_and_the_origin_are_followed() {
    let stranger = Web::start(|_| None).await;
    for (status, location, followed) in [
        (307, "/moved?a=1", true),
        (308, "moved", true),
        (302, "/moved", false),
        (307, "/mcp", false),
        (307, stranger.url.as_str(), false),
    ] {
        let head = format!("{status} Moved\r\nlocation: {location}");
        let web = Web::start(move |seen| whole(&head, "").filter(|_| seen.path == "/mcp")).await;
        for connector in both(&web) {
            if followed {
                assert_echoes(&connect(&connector).await).await
            } else {
                assert_says(&refused(&connector).await, &status.to_string())
            }
        }
    }
    assert_eq!(stranger.sockets(), 0);
}

#[test]
fn a_call_does_not_wait_for_another_runtime_that_has_called_before() {
    let fixture = Fixture::start(testkit::Era::Modern, Transport::Http);
    let [first, second] = [(); 2].map(|()| {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_all().build().unwrap()
    });
    let connection = first.block_on(connect(&connector(&fixture, Transport::Http)));
    for runtime in [&first, &second].repeat(2) {
        runtime.block_on(soon(assert_echoes(&connection)));
    }
}
