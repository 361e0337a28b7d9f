//! Every wait has an end, and no caller or provider holds up the others.

use std::io::{Read, Write};
use std::net::TcpStream;

use testkit::{Signal, WAIT_TIMEOUT, assert_gone, eventually, http};

use super::limits::{CAP_MIB, capped, with_uncapped_children};
use super::*;

fn limited(entry: Value, limits: Value) -> Gateway {
    capped(json!({"mcp_clients": {"up": entry}, "limits": limits}))
}

fn socket(gateway: &Gateway) -> TcpStream {
    let socket = TcpStream::connect(("127.0.0.1", gateway.server.port())).unwrap();
    socket.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    socket
}

fn all_of(mut socket: TcpStream) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}

fn in_session(request: http::Request, client: &Client) -> http::Request {
    let request = request.header("MCP-Protocol-Version", Era::Legacy.revision());
    request.header("Mcp-Session-Id", client.session().unwrap())
}

#[test]
fn one_caller_cannot_take_every_slot() {
    let fixture = Fixture::start(Era::Modern, Transport::Stdio);
    let gateway = limited(fixture.client(), json!({"max_in_flight": 8}));
    let mut greedy = Client::http(Era::Legacy, gateway.server.url()).connect();
    for _ in 0..7 {
        greedy.begin("hang", json!({}));
    }
    fixture.wait_for_requests("tools/call", 7);
    let failure = greedy.failure("echo", json!({"text": "hi"}));
    failure.says("from this caller").delivery("not_sent");
    let mut other = Client::http(Era::Legacy, gateway.server.url()).connect();
    other.assert_echoes("echo");
}

#[test]
fn a_call_whose_client_has_vanished_is_cancelled() {
    let fixture = Fixture::start(Era::Modern, Transport::Stdio);
    let gateway = limited(fixture.client(), json!({"session_idle_timeout": 3}));
    gateway.caller().assert_echoes("echo");
    let client = Client::http(Era::Legacy, gateway.server.url()).connect();
    // The first has begun its response when the socket closes, and the second has not.
    let sockets = [json!({"progressToken": 1}), json!({})].map(|meta| {
        let params = json!({"name": "hang", "_meta": meta});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        in_session(http::post(gateway.server.url(), call), &client).write()
    });
    fixture.wait_for_requests("tools/call", 3);
    drop(sockets);
    fixture.wait_for_events("cancelled", 2);
}

#[test]
fn a_silent_or_slow_client_loses_its_connection() {
    let fixture = healthy();
    let gateway = limited(fixture.client(), json!({"request_timeout": 1}));
    let silent = socket(&gateway);
    let mut slow = socket(&gateway);
    let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";
    write!(slow, "{head}content-length: 100\r\n\r\n{{").unwrap();
    assert_eq!(all_of(silent), "");
    let refusal = all_of(slow);
    assert!(refusal.contains("limits.request_timeout"), "{refusal}");
}

#[test]
fn max_connections_refuses_one_more_until_one_closes() {
    let fixture = healthy();
    let gateway = limited(fixture.client(), json!({"max_connections": 3}));
    let open = [(); 3].map(|()| socket(&gateway));
    let refusal = all_of(socket(&gateway));
    assert!(refusal.starts_with("HTTP/1.1 503"), "{refusal}");
    assert!(refusal.contains("limits.max_connections is 3"));
    drop(open);
    eventually("a free place", || {
        let health = http::get(&gateway.server.url_of("/healthz")).try_open();
        health.ok().filter(|health| health.head.status == 200)
    });
}

#[test]
fn a_provider_that_is_starting_holds_up_only_the_names_that_it_could_own() {
    let late = Fixture::unstarted(Era::Modern, Transport::Stdio, &["--only=echo"]);
    let script = r#"until [ -e open ]; do sleep 0.1; done; exec "$@""#;
    let mut command = Vec::from(["sh", "-c", script, "sh"].map(String::from));
    command.extend(late.command());
    let params = json!({"prefix": "late", "startup_timeout": 600});
    let entry = json!({"command": command, "era": "modern", "params": params});
    let other = healthy();
    let gateway = capped(two_clients(entry, &other, json!({})));

    let mut client = Client::http(Era::Legacy, gateway.server.url()).connect();
    assert!(client.server()["capabilities"]["prompts"].is_object());
    client.listen(&[]);
    let waiting = client.begin("late_echo", json!({"text": "at last"}));
    client.assert_echoes("other_echo");
    assert_eq!(client.tool_names(), ["other_echo"]);

    gateway.sandbox.write("open", "");
    client.next("notifications/tools/list_changed");
    assert_eq!(text_of(&client.reply(waiting)), "at last");
    assert_eq!(client.tool_names(), ["late_echo", "other_echo"]);
}

#[test]
fn a_call_that_hangs_keeps_a_replaced_provider_only_until_the_drain_timeout() {
    let fixture = Fixture::start(Era::Modern, Transport::Stdio);
    let config = |version: &str| {
        let entry = json!({"transport_options": {"env": {"VERSION": version}}});
        json!({"mcp_clients": {"up": fixture.client_with(entry)}, "limits": {"drain_timeout": 1}})
    };
    let mut gateway = capped(config("1"));
    let mut caller = gateway.caller();
    let hanging = caller.begin_reporting("hang");
    gateway.sandbox.config(&with_uncapped_children(config("2")));
    gateway.server.signal(Signal::SIGHUP);
    Failure::of(caller.reply(hanging)).outcome_unknown();
    assert_gone(fixture.pids()[0]);
    caller.assert_echoes("echo");
}

#[test]
fn a_call_that_the_shutdown_cuts_short_gets_an_error() {
    for era in Era::ALL {
        let fixture = Fixture::start(Era::Modern, Transport::Stdio);
        let mut gateway = limited(fixture.client(), json!({"shutdown_timeout": 0.2}));
        let mut caller = Client::http(era, gateway.server.url()).connect();
        let calls = [
            caller.begin("hang", json!({})),
            caller.begin_reporting("hang"),
        ];
        fixture.wait_for_requests("tools/call", 2);
        gateway.server.stop().success();
        for call in calls {
            let failure = Failure::of(caller.reply(call));
            failure.says("limits.shutdown_timeout").outcome_unknown();
        }
    }
}

#[test]
fn a_session_that_ends_takes_its_own_process_with_it() {
    let fixture = Fixture::start(Era::Modern, Transport::Stdio);
    let gateway = limited(
        fixture.client_with(json!({"isolation": "caller"})),
        json!({}),
    );
    let mut client = Client::http(Era::Legacy, gateway.server.url()).connect();
    let pid = client.call("env", json!({}))["structuredContent"]["pid"].as_u64();
    let delete = http::Request::new("DELETE", gateway.server.url());
    assert_eq!(in_session(delete, &client).send().status, 200);
    assert_gone(pid.unwrap().try_into().unwrap());
}

#[test]
fn the_limit_on_open_files_is_raised_and_children_get_the_original() {
    let fixture = Fixture::unstarted(Era::Modern, Transport::Stdio, &[]);
    let script = r#"ulimit -S -n > limit; exec "$@""#;
    let mut command = Vec::from(["sh", "-c", script, "sh"].map(String::from));
    command.extend(fixture.command());
    let config = json!({"mcp_clients": {"up": {"command": command}}});
    let sandbox = sandbox(&with_uncapped_children(config));
    let script = r#"ulimit -S -n 128; exec "$0" serve --port 0"#;
    let server = sandbox.program(["sh", "-c", script, env!("CARGO_BIN_EXE_toolrail")]);
    let server = server.memory_cap(CAP_MIB).listen();

    let mut caller = Client::http(Era::Modern, server.url()).connect();
    let calls: Vec<_> = (0..200).map(|_| caller.begin("gate", json!({}))).collect();
    fixture.wait_for_requests("tools/call", calls.len());
    caller.text("release", json!({}));
    for call in calls {
        assert_eq!(text_of(&caller.reply(call)), "released");
    }
    assert_eq!(sandbox.read("limit"), "128\n");
}

#[test]
fn children_may_use_huge_pages_although_the_allocator_does_not() {
    let fixture = Fixture::unstarted(Era::Modern, Transport::Stdio, &[]);
    let script = r#"grep THP_enabled /proc/self/status > pages; exec "$@""#;
    let mut command = Vec::from(["sh", "-c", script, "sh"].map(String::from));
    command.extend(fixture.command());
    let sandbox = sandbox(&json!({"mcp_clients": {"up": {"command": command}}}));
    sandbox.run(["tools", "list"]).success();
    let own = std::fs::read_to_string("/proc/self/status").unwrap();
    let own = own.lines().find(|line| line.starts_with("THP_enabled"));
    assert_eq!(Some(sandbox.read("pages").trim_end()), own);
}

#[test]
fn a_log_that_nobody_reads_holds_up_no_call_and_no_signal() {
    let fixture = Fixture::unstarted(Era::Modern, Transport::Stdio, &[]);
    let chatter = r#"yes "$(printf %01000d 0)" | head -n 8000 >&2; touch said; exec "$@""#;
    let mut command = Vec::from(["sh", "-c", chatter, "sh"].map(String::from));
    command.extend(fixture.command());
    let config = json!({"mcp_clients": {"up": {"command": command, "era": "modern"}}});
    let sandbox = sandbox(&with_uncapped_children(config));
    // Opened for reading too, so that the pipe fills rather than breaks.
    let script = r#"mkfifo log; exec "$0" serve -v 2<> log"#;
    let serve = sandbox.program(["sh", "-c", script, env!("CARGO_BIN_EXE_toolrail")]);
    let mut client = Client::stdio(Era::Modern, serve.memory_cap(CAP_MIB)).connect();
    client.assert_echoes("echo");
    assert_eq!(sandbox.read("said"), "");
    client.process().stop().success();
}
