//! The flags of `serve`, and `deploy` entries in their place.

use serde_json::json;
use testkit::{Era, Fixture, Transport, free_port, http};

use super::*;

pub(super) fn deploy(sandbox: &Sandbox, keys: Value) {
    let mut entry =
        json!({"id": "sums", "protocol": "mcp", "usage": "deploy", "tools_dir": "../tools"});
    entry
        .as_object_mut()
        .unwrap()
        .extend(keys.as_object().unwrap().clone());
    let registry = json!({
        "apiVersion": "infra/v1",
        "kind": "ToolServerRegistry",
        "metadata": {"name": "deploy"},
        "spec": {"tool_servers": [entry]},
    });
    sandbox.write("infra/deploy.yaml", registry.to_string());
}

#[test]
fn the_command_lines_of_mas_mcp_work() {
    let (sandbox, port) = (sandbox(), free_port());
    sandbox.copy("examples");
    let line = |text: String| sandbox.command(text.split(' '));
    let server = line(format!(
        "serve --tool-manifest examples/local-to-mcp/tools/web-search.tool.yaml --tool web-search \
         --transport streamable-http --host 127.0.0.1 --port {port} --json-response --no-stateless-http"
    ))
    .listen();
    let url = format!("http://127.0.0.1:{port}/mcp");
    assert_eq!(server.url(), url);
    let listed = line(format!("tools list --url {url}"))
        .run()
        .success()
        .json();
    assert_eq!(
        (&listed[0]["name"], &listed[1]),
        (&json!("web-search"), &Value::Null)
    );
    let call = format!(r#"tools call --url {url} --tool web-search --arguments {{"query":"zzz"}}"#);
    assert!(text(&line(call).run().success().json()).contains("No page matches"));
}

#[test]
fn tools_come_from_a_folder_and_tool_narrows_them() {
    let sandbox = with_calculators(&["a", "b", "c"]);
    sandbox.write("more/deep/d.tool.yaml", calculator("d"));
    let cases: [(&[&str], &[&str]); 4] = [
        (&[], &["a", "b", "c"]),
        (&["--tools-dir", "more"], &["d"]),
        (
            &["--tools-dir", "more", "--tools-dir", "tools"],
            &["a", "b", "c", "d"],
        ),
        (&["--tool", "c", "--tool", "b"], &["b", "c"]),
    ];
    for (flags, expected) in cases {
        let server = sandbox.serve(flags);
        let mut client = connect(Era::Modern, &server);
        assert_eq!(client.tool_names(), expected, "{flags:?}");
        assert_calculates(&mut client, expected[0]);
        let a = client.request(
            "tools/call",
            json!({"name": "a", "arguments": {"expression": "1"}}),
        );
        assert_eq!(
            a["error"]["code"] == -32602,
            !expected.contains(&"a"),
            "{a}"
        );
    }
}

#[test]
fn stateless_http_opens_no_session_and_json_response_no_stream() {
    let (sandbox, fixture) = (sandbox(), Fixture::start(Era::Modern, Transport::Http));
    sandbox.config(&json!({"mcp_clients": {"up": fixture.client()}}));
    let cases: [(&[&str], bool, bool); 4] = [
        (&[], true, true),
        (&["--stateless-http"], false, true),
        (&["--json-response"], true, false),
        (
            &[
                "--json-response",
                "--no-json-response",
                "--stateless-http",
                "--no-stateless-http",
            ],
            true,
            true,
        ),
    ];
    for (flags, has_session, streams) in cases {
        let server = sandbox.serve(flags);
        let mut client = connect(Era::Legacy, &server);
        assert_eq!(client.session().is_some(), has_session, "{flags:?}");
        let call = json!({"name": "progress", "_meta": {"progressToken": 1}});
        assert_eq!(text(&client.result("tools/call", call)), "done");
        assert_eq!(
            !client.received("notifications/progress").is_empty(),
            streams,
            "{flags:?}"
        );
    }
}

#[test]
fn transport_sse_announces_the_old_endpoint() {
    let sandbox = with_calculators(&["sum"]);
    let server = sandbox.serve(&["--transport", "sse"]);
    assert!(server.url().ends_with("/sse"));
    assert_calculates(&mut Client::sse(server.url()).connect(), "sum");
}

#[test]
fn a_deploy_entry_gives_the_transport_address_and_tools_and_flags_override_it() {
    let (sandbox, port) = (with_calculators(&["a", "b"]), free_port());
    let command = sandbox.command(["serve", "--infra-ref", "infra/deploy.yaml"]);
    deploy(&sandbox, json!({"transport": "stdio", "tools": ["b"]}));
    assert_eq!(
        Client::stdio(Era::Legacy, command.clone())
            .connect()
            .tool_names(),
        ["b"]
    );

    deploy(
        &sandbox,
        json!({"transport": "streamable-http", "port": port, "tools": ["a"]}),
    );
    let mut server = command.clone().listen();
    assert_eq!(server.port(), port);
    let mut client = connect(Era::Modern, &server);
    assert_eq!(client.tool_names(), ["a"]);
    assert_calculates(&mut client, "a");
    assert!(metrics(&server).contains(r#"tool="a""#));

    // The entry's port is taken now, so these would fail if they used it.
    assert_ne!(command.clone().args(["--port", "0"]).listen().port(), port);
    let mut piped = Client::stdio(Era::Modern, command.args(["--transport", "stdio"])).connect();
    assert_eq!(piped.tool_names(), ["a"]);

    until_logged(&mut server, RELOADED, |_| {
        deploy(
            &sandbox,
            json!({"transport": "streamable-http", "port": free_port()}),
        );
    });
    assert_eq!(client.tool_names(), ["a", "b"]);
    server.wait_for_stderr("change at the next start");
}

#[test]
fn slips_are_named() {
    let sandbox = with_calculators(&["sum"]);
    let server = sandbox.serve(&[]);
    assert_eq!(http::get(&server.url_of("/healthz")).send().status, 200);
    let taken = server.port().to_string();
    let cases: [(&[&str], &str); 6] = [
        (&["--port", "0", "--tool", "sun"], "\"sun\""),
        (&["--port", "0", "--tools-dir", "nowhere"], "nowhere"),
        (&["--port", &taken], "cannot listen on 127.0.0.1"),
        (
            &["--port", "0", "--transport", "stdio"],
            "no meaning with --transport stdio",
        ),
        (&["--port", "0", "--token", "t"], "gateway.auth"),
        (&["--port", "0", "--agent", "nobody"], "nobody"),
    ];
    for (flags, words) in cases {
        sandbox
            .command(["serve"])
            .args(flags)
            .run()
            .code(2)
            .stderr_has(words);
    }
}

#[test]
fn sigterm_lets_calls_finish_and_a_second_one_does_not() {
    let (sandbox, fixture) = (sandbox(), Fixture::start(Era::Modern, Transport::Http));
    sandbox.config(
        &json!({"mcp_clients": {"up": fixture.client()}, "limits": {"shutdown_timeout": 600}}),
    );
    for (turn, is_patient) in [(1, true), (3, false)] {
        let mut server = sandbox.serve(&[]);
        let mut client = connect(Era::Modern, &server);
        let call = client.start("tools/call", json!({"name": "gate"}));
        fixture.wait_for_requests("tools/call", turn);
        until_logged(&mut server, "stopping", |server| {
            server.signal(Signal::SIGTERM)
        });
        if is_patient {
            Client::http(Era::Modern, fixture.url()).call("release", json!({}));
            assert!(client.reply(call).get("result").is_some());
            server.wait().success();
        } else {
            server.stop().code(143);
        }
    }
}
