//! `serve --threads`: each connection has one thread, and all threads share providers and sessions.

use testkit::{Fixture, Transport};

use super::*;

#[test]
fn threads_are_as_many_as_asked_for_and_never_none() {
    const MANY: usize = 24;
    let sandbox = with_calculators(&["sum"]);
    let threads = |asked: &str| {
        let server = sandbox.serve(&["--threads", asked]);
        assert_calculates(&mut connect(Era::Modern, &server), "sum");
        let tasks = std::fs::read_dir(format!("/proc/{}/task", server.pid()));
        tasks.unwrap().count()
    };
    assert!(threads("1") < MANY);
    assert!(threads(&MANY.to_string()) > MANY);
    for wrong in ["0", "1025", "all"] {
        let refused = sandbox.run(["serve", "--threads", wrong]);
        refused.code(2).stderr_has("--threads");
    }
}

#[test]
fn connections_reach_every_thread() {
    let sandbox = with_calculators(&["sum"]);
    let server = sandbox.serve(&["--threads", "3"]);
    for _ in 0..120 {
        assert_calculates(&mut connect(Era::Modern, &server), "sum");
    }
    let tasks = std::fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap();
    let statuses = tasks.flat_map(|task| std::fs::read_to_string(task?.path().join("status")));
    let workers = statuses.filter(|status| status.starts_with("Name:\tworker\n"));
    let sleeps = Vec::from_iter(workers.map(|status| {
        let (_, rest) = status.split_once("\nvoluntary_ctxt_switches:").unwrap();
        let count = rest.split_whitespace().next().unwrap();
        count.parse::<u32>().unwrap()
    }));
    // Some forty connections each. An idle worker wakes once in four seconds.
    assert!(matches!(sleeps[..], [(10..), (10..)]), "{sleeps:?}");
}

#[test]
fn a_provider_that_one_thread_starts_serves_all_and_ends_with_the_process() {
    for transport in [Transport::Stdio, Transport::Http] {
        let (sandbox, fixture) = (sandbox(), Fixture::start(Era::Legacy, transport));
        sandbox.config(&json!({"mcp_clients": {"up": fixture.client_with(json!({"lazy": true}))}}));
        let mut server = sandbox.serve(&["--threads", "8"]);
        for era in [Era::Modern, Era::Legacy].repeat(12) {
            let result = connect(era, &server).call("echo", json!({"text": "hello"}));
            assert_eq!(text(&result), "hello");
        }
        assert_eq!(fixture.requests("initialize").len(), 1);
        server.stop().success();
        if transport == Transport::Stdio {
            fixture.pids().into_iter().for_each(testkit::assert_gone);
        }
    }
}

#[test]
fn more_threads_on_stdio_get_a_warning() {
    let sandbox = with_calculators(&["sum"]);
    let command = sandbox.command(["serve", "--threads", "2"]);
    let mut client = Client::stdio(Era::Modern, command).connect();
    assert_calculates(&mut client, "sum");
    (client.process()).wait_for_stderr("--threads has no effect on stdio");
}
