//! `serve` as a team's service: its flags, reloads, health, metrics, logs, spans, audit and replicas.

mod audit;
mod churn;
mod deploy;
mod flags;
mod guards;
mod health;
mod logs;
mod reload;
mod replicas;
mod saves;
mod spans;
mod threads;

use serde_json::{Value, json};
use testkit::{Client, Era, Process, Sandbox, Server, Signal, http, poll};

const RELOADED: &str = "reloaded the config";
const REFUSED: &str = "the old config stays in force";

fn sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_toolrail"))
}

/// The manifest of a calculator with this name, which costs no process.
fn calculator(name: &str) -> String {
    let parameters = json!([{"name": "expression", "type": "string", "required": true}]);
    let code = json!({"kind": "builtin", "name": "calc"});
    let spec = json!({"description": "Calculates.", "parameters": parameters, "impl": code});
    json!({"apiVersion": "mas/v1", "kind": "Tool", "metadata": {"name": name}, "spec": spec})
        .to_string()
}

/// A sandbox with `tools/NAME.tool.yaml` for each name.
fn with_calculators(names: &[&str]) -> Sandbox {
    let sandbox = sandbox();
    for name in names {
        sandbox.write(&format!("tools/{name}.tool.yaml"), calculator(name));
    }
    sandbox
}

/// Saves `toolrail.yaml` as editors do, by rename.
fn save(sandbox: &Sandbox, config: &Value) {
    let new = sandbox.write("toolrail.yaml~", config.to_string());
    std::fs::rename(new, sandbox.path().join("toolrail.yaml")).unwrap();
}

fn connect(era: Era, server: &Server) -> Client {
    Client::http(era, server.url()).connect()
}

/// An old client's first request.
fn initialize(url: &str) -> http::Request {
    let info = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info});
    http::post(
        url,
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}),
    )
}

fn text(result: &Value) -> &str {
    let text = result["content"][0]["text"].as_str();
    text.unwrap_or_else(|| panic!("no text in {result}"))
}

#[track_caller]
fn assert_calculates(client: &mut Client, tool: &str) {
    let result = client.call(tool, json!({"expression": "28+22"}));
    assert!(text(&result).contains("50"), "{result}");
}

/// Does something, and waits until the log says `words` once more than before.
#[track_caller]
fn until_logged(process: &mut Process, words: &str, act: impl FnOnce(&mut Process)) {
    let count = |process: &Process| process.stderr().matches(words).count();
    let before = count(process);
    act(process);
    let seen = poll(testkit::WAIT_TIMEOUT, || {
        (count(process) > before).then_some(())
    });
    assert!(seen.is_some(), "no new {words:?} in:\n{}", process.stderr());
}

#[track_caller]
fn hang_up(process: &mut Process) {
    until_logged(process, RELOADED, |process| process.signal(Signal::SIGHUP));
}

fn metrics(server: &Server) -> String {
    let response = http::get(&server.url_of("/metrics")).send();
    assert_eq!(response.status, 200, "{response:?}");
    response.body
}

/// The value of one series, such as `toolrail_provider_restarts_total{provider="a"}`.
fn sample(metrics: &str, series: &str) -> Option<f64> {
    let mut lines = metrics.lines();
    lines.find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
}

#[track_caller]
fn json_lines(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    text.lines().map(parse).collect()
}

/// The lines of an audit file for the calls that have ended.
#[track_caller]
fn ended_calls(audit: &str) -> Vec<Value> {
    let mut lines = json_lines(audit);
    lines.retain(|line| line["event"].is_null());
    lines
}
