//! `per_caller`: each person's own login, against a real authorization server.

use std::{fs, thread};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use testkit::{Fixture, Issuer, Transport, eventually, free_port, peers};
use url::Url;

use super::*;

struct Scene {
    sandbox: Sandbox,
    issuer: Issuer,
    upstream: Fixture,
}

impl Scene {
    /// The server `tracker`, with no prefix, beside a calculator.
    fn start(era: Era, gateway: Value) -> Self {
        let issuer = Issuer::start();
        let upstream = Fixture::with(era, Transport::Http, &["--only", "whoami"]);
        let mut config = with_calculator(gateway);
        config["gateway"]["auth"] = auth();
        config["gateway"]["audit"] = json!("audit.jsonl");
        config["mcp_clients"]["tracker"] = json!({
            "url": issuer.protect(Some(upstream.url())),
            "auth": {"type": "oauth", "params": {"per_caller": true}},
        });
        Self {
            sandbox: sandbox(&config),
            issuer,
            upstream,
        }
    }

    /// What the page does with a link: begins at one gateway, and comes back to another.
    fn sign_in(&self, link: &str, key: &str, account: &str, gateways: [&Server; 2]) {
        let flow = ok(open(gateways[0], key, link));
        ok(finish(
            gateways[1],
            &flow["secret"],
            &self.authorize(&flow, account),
        ));
    }

    fn authorize(&self, flow: &Value, account: &str) -> String {
        let back = self
            .issuer
            .authorize(flow["url"].as_str().unwrap(), account);
        back.split_once("/logins?").unwrap().1.to_owned()
    }
}

fn open(gateway: &Server, key: &str, link: &str) -> http::Request {
    let query = Url::parse(link)
        .unwrap()
        .query_pairs()
        .into_owned()
        .map(|(name, value)| (name, json!(value)))
        .collect();
    post(gateway, key, "/logins/v1/start", Value::Object(query))
}

fn finish(gateway: &Server, secret: &Value, query: &str) -> http::Request {
    http::post(
        &gateway.url_of("/logins/v1/finish"),
        json!({"secret": secret, "query": query}),
    )
}

fn whoami(gateway: &Server, key: &str) -> Value {
    client(Era::Modern, gateway, key)
        .capabilities(json!({}))
        .connect()
        .call("whoami", json!({}))
}

#[track_caller]
fn link(gateway: &Server, key: &str) -> String {
    let result = whoami(gateway, key);
    assert_eq!(result["isError"], true, "{result}");
    let link = text(&result).rsplit(' ').next().unwrap();
    assert!(link.starts_with(&gateway.url_of("/logins?")), "{result}");
    link.to_owned()
}

/// The account whose token the server got.
#[track_caller]
fn account(result: &Value) -> String {
    let claims = text(result)
        .split('.')
        .nth(1)
        .and_then(|it| BASE64_URL_SAFE_NO_PAD.decode(it).ok());
    let claims = claims.and_then(|json| serde_json::from_slice::<Value>(&json).ok());
    claims.unwrap_or_else(|| panic!("no token in {result}"))["sub"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// Both people call at both replicas at once.
#[track_caller]
fn assert_own_tokens(replicas: [&Server; 2]) {
    thread::scope(|scope| {
        for (key, own) in [(ANA, "ana@tracker"), (BEN, "ben@tracker")] {
            for gateway in replicas.repeat(2) {
                scope.spawn(move || assert_eq!(account(&whoami(gateway, key)), own));
            }
        }
    });
}

#[test]
fn two_people_keep_their_own_tokens_across_replicas_a_refresh_a_restart_and_a_revocation() {
    let folder = sandbox(&json!({}));
    let settings = [
        "--appendonly",
        "yes",
        "--appendfsync",
        "always",
        "--dir",
        folder.path().to_str().unwrap(),
    ];
    let redis = peers::redis_with(free_port(), &settings);
    let scene = Scene::start(
        Era::Legacy,
        json!({"sessions": redis.url(), "sealing_key": "k".repeat(32)}),
    );
    let mut one = scene.sandbox.serve_in_parallel();
    let mut two = scene.sandbox.serve_in_parallel();
    scene.sign_in(&link(&one, ANA), ANA, "ana@tracker", [&two, &one]);
    assert_eq!(account(&whoami(&two, ANA)), "ana@tracker");
    scene.sign_in(&link(&two, BEN), BEN, "ben@tracker", [&one, &two]);
    assert_own_tokens([&one, &two]);

    // Each refresh token works once, so a second refresh of it would end the login.
    scene.issuer.revoke_access_tokens();
    assert_own_tokens([&one, &two]);
    assert_eq!(
        ["refresh_token", "refused"].map(|what| scene.issuer.count(what)),
        [2, 0]
    );

    let mut written = one.stop().stderr + &two.stop().stderr;
    let mut one = scene.sandbox.serve_in_parallel();
    let mut two = scene.sandbox.serve_in_parallel();
    scene.issuer.revoke_access_tokens();
    assert_own_tokens([&one, &two]);

    let logins = ok(get(&one, ROOT, "/admin/v1/logins"));
    assert_eq!(
        [&logins[0]["caller"], &logins[1]["caller"]],
        ["key:ana", "key:ben"]
    );
    ok(post(
        &one,
        ANA,
        "/logins/v1/revoke",
        json!({"server": "tracker"}),
    ));
    link(&two, ANA);
    assert_eq!(account(&whoami(&two, BEN)), "ben@tracker");
    ok(post(
        &two,
        ROOT,
        "/admin/v1/logins/revoke",
        json!({"id": logins[1]["id"]}),
    ));
    link(&one, BEN);
    assert_eq!(scene.issuer.count("revoked"), 2);

    written += &(one.stop().stderr + &two.stop().stderr + &logins.to_string());
    let stored = folder
        .program(["sh", "-c", "cat appendonly*/*.aof"])
        .run()
        .success()
        .stdout;
    assert!(stored.contains("toolrail:record:login:"));
    written += &(stored + &scene.sandbox.read("audit.jsonl"));
    assert!(
        scene
            .issuer
            .issued()
            .iter()
            .all(|token| !written.contains(token))
    );
    let actions = actions(&scene.sandbox);
    for action in [
        "key:ana sign_in tracker ok",
        "key:ana sign_out tracker ok",
        "key:root revoke_login tracker of key:ben ok",
    ] {
        assert!(actions.iter().any(|line| line == action), "{actions:?}");
    }
    // No session at the server ever saw two people's tokens.
    let mut owners = std::collections::HashMap::new();
    for request in scene.upstream.requests("tools/call") {
        let account = account(&json!({"content": [{"text": request["headers"]["authorization"]}]}));
        assert_eq!(
            *owners
                .entry(request["session"].to_string())
                .or_insert(account.clone()),
            account
        );
    }
}

#[test]
fn someone_who_is_sent_anothers_link_cannot_attach_their_account_to_it() {
    let scene = Scene::start(Era::Modern, json!({}));
    let gateway = scene.sandbox.serve(&[]);
    let anas = link(&gateway, ANA);
    link(&gateway, BEN);
    assert!(!anas.contains("ana"));
    assert_eq!(open(&gateway, BEN, &anas).send().status, 403);
    assert_eq!(open(&gateway, "", &anas).send().status, 401);

    // Ben's attempt has not used it up, and Ana's does.
    let flow = ok(open(&gateway, ANA, &anas));
    assert_eq!(open(&gateway, ANA, &anas).send().status, 403);

    // Nor does it help to send him the issuer's own page: his browser lacks her secret.
    let answer = scene.authorize(&flow, "ben@tracker");
    let own_flow = ok(open(&gateway, BEN, &link(&gateway, BEN)));
    assert_eq!(finish(&gateway, &flow["state"], &answer).send().status, 403);
    assert_eq!(
        finish(&gateway, &own_flow["secret"], &answer).send().status,
        400
    );

    // Nor can an admin send him a link to the console, to make his browser hers.
    let ticket = ok(post(&gateway, ROOT, "/admin/v1/tickets", json!({})));
    let session = ok(post(&gateway, "", "/logins/v1/session", ticket));
    let session = format!("Session {}", session["session"].as_str().unwrap());
    let start = open(&gateway, "", &link(&gateway, ROOT)).header("Authorization", &session);
    assert_eq!(start.send().status, 401);

    assert_eq!(scene.issuer.count("authorization_code"), 0);
    assert_eq!(ok(get(&gateway, ROOT, "/admin/v1/logins")), json!([]));
    assert_eq!(scene.upstream.events("message"), [] as [Value; 0]);
}

#[test]
fn a_client_that_can_open_links_is_asked_and_its_call_goes_on() {
    let scene = Scene::start(Era::Modern, json!({}));
    let gateway = scene.sandbox.serve(&[]);
    let capable = |era, key| {
        client(era, &gateway, key)
            .capabilities(json!({"elicitation": {"url": {}}}))
            .connect()
    };

    let mut ana = capable(Era::Legacy, ANA);
    ana.listen(&[]);
    let call = ana.start("tools/call", json!({"name": "whoami", "arguments": {}}));
    let question = ana.next("elicitation/create");
    assert_eq!(question["params"]["mode"], "url");
    ana.answer(&question, json!({"action": "accept"}));
    scene.sign_in(
        question["params"]["url"].as_str().unwrap(),
        ANA,
        "ana@tracker",
        [&gateway; 2],
    );
    assert_eq!(account(&ana.reply(call)["result"]), "ana@tracker");
    ana.next("notifications/tools/list_changed");

    let mut ben = capable(Era::Modern, BEN);
    let asked = ben.call("tracker_sign_in", json!({}));
    let (key, question) = asked["inputRequests"]
        .as_object()
        .unwrap()
        .iter()
        .next()
        .unwrap();
    let mut answer = |action| {
        ben.result(
            "tools/call",
            json!({"name": "tracker_sign_in", "inputResponses": {key: {"action": action}}}),
        )
    };
    assert!(text(&answer("decline")).contains("did not sign in"));
    scene.sign_in(
        question["params"]["url"].as_str().unwrap(),
        BEN,
        "ben@tracker",
        [&gateway; 2],
    );
    assert!(text(&answer("accept")).contains("is signed in"));
}

#[test]
fn a_server_that_one_has_not_signed_in_to_costs_no_other_tool() {
    let scene = Scene::start(Era::Modern, json!({}));
    let mut config: Value = serde_json::from_str(&scene.sandbox.read("toolrail.yaml")).unwrap();
    config["policy"] = json!({"rules": [{"tools": "whoami", "rate": "100/minute"}]});
    scene.sandbox.config(&config);
    let parameters = json!([{"name": "expression", "type": "string"}]);
    let spec = json!({"description": "Calculates.", "parameters": parameters, "impl": {"kind": "builtin", "name": "calc"}});
    scene.sandbox.write(
        "tools/sum.tool.yaml",
        json!({"kind": "Tool", "metadata": {"name": "sum"}, "spec": spec}).to_string(),
    );
    let local = json!({"id": "local-tools", "protocol": "local", "tools": "*"});
    scene.sandbox.write("infra.yaml", json!({"kind": "ToolServerRegistry", "metadata": {"name": "r"}, "spec": {"tool_servers": [local]}}).to_string());
    let gateway = scene.sandbox.serve(&[
        "-c",
        "toolrail.yaml",
        "--infra-ref",
        "infra.yaml",
        "--tools-dir",
        "tools",
    ]);

    scene.sign_in(&link(&gateway, ANA), ANA, "ana@tracker", [&gateway; 2]);
    let mut ana = client(Era::Modern, &gateway, ANA).connect();
    let hers = eventually("her tools", || {
        Some(ana.tool_names()).filter(|names| names.contains(&"whoami".into()))
    });
    let mut ben = client(Era::Modern, &gateway, BEN).connect();
    let mut his = ben.tool_names();
    assert_eq!(his.pop().as_deref(), Some("tracker_sign_in"));
    assert_eq!(his, hers[..hers.len() - 1]);
    assert!(text(&ben.call("sum", json!({"expression": "28+22"}))).contains("50"));
    assert_eq!(text(&ben.call("calc_add", json!({"a": 28, "b": 22}))), "50");
}

#[test]
fn without_redis_logins_are_encrypted_in_a_file_and_grow_their_scopes() {
    let scene = Scene::start(Era::Modern, json!({}));
    // A store of version 1 has the operator's own login, which no caller may get.
    let mut login = scene
        .sandbox
        .command(["login", "tracker", "--no-browser"])
        .spawn();
    scene
        .issuer
        .browse(login.wait_for_stderr("code_challenge=").trim());
    login.wait().success();
    assert_eq!(
        account(
            &scene
                .sandbox
                .run(["tools", "call", "whoami", "--json"])
                .success()
                .json()
        ),
        "alice"
    );

    let mut gateway = scene.sandbox.serve(&[]);
    scene.sign_in(&link(&gateway, ANA), ANA, "ana@tracker", [&gateway; 2]);
    gateway.stop();
    let stored = fs::read_to_string(
        scene
            .sandbox
            .path()
            .join(".local/share/toolrail/tokens.callers.json"),
    )
    .unwrap();
    assert!(
        !stored.contains("key:ana")
            && scene
                .issuer
                .issued()
                .iter()
                .all(|token| !stored.contains(token))
    );

    let gateway = scene.sandbox.serve(&[]);
    assert_eq!(account(&whoami(&gateway, ANA)), "ana@tracker");
    scene.issuer.set(json!({"scope": "write"}));
    scene.sign_in(&link(&gateway, ANA), ANA, "ana@tracker", [&gateway; 2]);
    assert_eq!(account(&whoami(&gateway, ANA)), "ana@tracker");
}

#[test]
fn per_caller_is_refused_where_it_could_not_hold() {
    let tracker = json!({"url": "http://127.0.0.1:1/mcp", "auth": {"type": "oauth", "params": {"per_caller": true}}});
    for (gateway, problem) in [
        (json!({}), "needs gateway.auth"),
        (json!({"auth": "none"}), "needs gateway.auth"),
        (
            json!({"auth": auth(), "sessions": "redis://127.0.0.1:1"}),
            "needs gateway.sealing_key",
        ),
        (
            json!({"auth": auth(), "allowed_hosts": ["tools.example.com"]}),
            "needs gateway.public_url",
        ),
    ] {
        let sandbox = sandbox(&json!({"mcp_clients": {"tracker": tracker}, "gateway": gateway}));
        sandbox
            .run(["serve", "--port", "0"])
            .code(2)
            .stderr_has(problem);
    }
}

#[test]
fn a_rest_api_gets_each_callers_own_token() {
    let scene = Scene::start(Era::Modern, json!({}));
    // With nothing behind it, this answers every request with its token's claims.
    let api = scene.issuer.protect(None);
    let operation = json!({"operationId": "whoami", "responses": {"200": {"description": "ok"}}});
    let document = json!({"openapi": "3.1.0", "info": {"title": "api", "version": "1"}, "paths": {"/me": {"get": operation}}});
    scene.sandbox.write("api.json", document.to_string());
    let oauth = json!({"type": "oauth", "params": {"per_caller": true}});
    scene.sandbox.config(&json!({
        "gateway": {"auth": auth()},
        "mcp_clients": {"api": {"openapi": "api.json", "url": api, "auth": oauth}},
    }));
    let gateway = scene.sandbox.serve(&[]);
    let people = [(ANA, "ana@api"), (BEN, "ben@api")];
    for (key, account) in people {
        scene.sign_in(&link(&gateway, key), key, account, [&gateway; 2]);
    }
    for (key, account) in people {
        let result = whoami(&gateway, key);
        assert!(text(&result).contains(account), "{result}");
    }
}

#[test]
fn a_login_stays_with_a_replaced_key_and_does_not_pass_to_the_next_holder_of_its_name() {
    let scene = Scene::start(Era::Modern, json!({}));
    let gateway = scene.sandbox.serve(&[]);
    let new_key = |args: &[&str]| {
        let made = scene.sandbox.command(["keys", "new"]).args(args).run();
        let key = made.success().stdout.trim().to_owned();
        eventually("the reload", || {
            (get(&gateway, &key, "/logins/v1/servers").send().status == 200).then_some(())
        });
        key
    };
    // The first holder's key is written by hand, and has no id.
    let mut key = BEN.to_owned();
    for holder in ["first@tracker", "second@tracker"] {
        scene.sign_in(&link(&gateway, &key), &key, holder, [&gateway; 2]);
        key = new_key(&["ben", "--replace"]);
        assert_eq!(account(&whoami(&gateway, &key)), holder);
        scene.sandbox.run(["keys", "revoke", "ben"]).success();
        key = new_key(&["ben"]);
    }
    link(&gateway, &key);
}
