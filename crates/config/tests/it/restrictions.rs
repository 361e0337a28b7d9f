//! Every restricting key of the three families of files, misspelt, emptied and given the wrong type.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::project::*;

/// Files that load, of which the first is named; and the restrictions in the last, as JSON pointers.
struct Case {
    files: Vec<(&'static str, Value)>,
    restrictions: Vec<String>,
}

fn case(file: &'static str, contents: Value, under: &str, keys: &str) -> Case {
    Case {
        files: vec![(file, contents)],
        restrictions: keys
            .split_whitespace()
            .map(|key| format!("{under}/{key}"))
            .collect(),
    }
}

fn native(contents: Value, under: &str, keys: &str) -> Case {
    case("toolrail.yaml", contents, under, keys)
}

fn manifest(kind: &str, spec: Value, under: &str, keys: &str) -> Case {
    case(
        "m.yaml",
        json!({"kind": kind, "metadata": {"name": "m"}, "spec": spec}),
        &format!("/spec{under}"),
        keys,
    )
}

fn after(first: &'static str, contents: Value, mut case: Case) -> Case {
    case.files.insert(0, (first, contents));
    case
}

fn native_cases() -> Vec<Case> {
    let filters = json!({"allowed": ["a"], "rejected": ["b"]});
    let url = "https://example.com";
    let policy = json!({"default": "deny", "rules": [{
        "tools": ["a"], "when": "true", "action": "ask", "approver": "operator", "remember": "once",
        "timeout": 1, "rate": "1/day", "per": "all", "redact": ["a"],
    }]});
    vec![
        native(
            json!({"policy": policy}),
            "",
            "policy policy/default policy/rules policy/rules/0/tools policy/rules/0/when policy/rules/0/action
             policy/rules/0/approver policy/rules/0/remember policy/rules/0/timeout policy/rules/0/rate
             policy/rules/0/per policy/rules/0/redact",
        ),
        native(
            json!({"agents": {"a": {
                "policy": policy, "interrupt": {"tools": ["a"], "ttl_seconds": 1},
                "governance": [{"sample_governance": {"hitl_on_tool": true}}],
            }}}),
            "/agents/a",
            "policy interrupt interrupt/tools interrupt/ttl_seconds governance
             governance/0/sample_governance/hitl_on_tool",
        ),
        native(
            json!({"gateway": {"tls": {"cert": "cert.pem", "key": "key.pem"}}}),
            "/gateway",
            "tls tls/cert tls/key",
        ),
        native(
            json!({
                "gateway": {"auth": {"api_keys": {"k": "k"}}},
                "mcp_clients": {"c": {"url": url, "auth": {"type": "oauth", "params": {"per_caller": true}}}},
            }),
            "/mcp_clients/c/auth/params",
            "per_caller",
        ),
        native(
            json!({"gateway": {"auth": {
                "api_keys": {"k": {"key": "k", "policy": policy}},
                "jwt": {"issuer": url, "audience": "a", "groups_claim": "roles"},
            }}}),
            "/gateway/auth",
            "api_keys/k/policy jwt/groups_claim",
        ),
        native(
            json!({"mcp_clients": {"c": {
                "url": url, "tools": ["a"], "isolation": "caller", "cache_scope": "private",
                "params": {"tool_filters": filters, "resource_filters": filters, "prompt_filters": filters},
                "auth": {"type": "oauth", "params": {"issuer": url}},
            }}}),
            "/mcp_clients/c",
            "tools isolation cache_scope auth auth/params/issuer params/tool_filters params/resource_filters params/prompt_filters
             params/tool_filters/allowed params/tool_filters/rejected",
        ),
        native(
            json!({"mcp_clients": {"c": {"url": url, "projects": ["."], "editors": {"cursor": filters}}}}),
            "/mcp_clients/c",
            "projects editors editors/cursor editors/cursor/allowed editors/cursor/rejected",
        ),
        native(
            json!({"mcp_clients": {"c": {"url": url, "auth": {"type": "m2m", "params": {
                "client_id": "i", "client_secret": "s", "issuer": url, "token_url": url,
            }}}}}),
            "/mcp_clients/c/auth/params",
            "issuer token_url",
        ),
        native(
            json!({
                "sandbox": true,
                "mcp_clients": {"c": {"command": ["x"], "sandbox": true}},
                "mcp_servers": {"s": {"command": ["x"], "sandbox": true}},
            }),
            "",
            "sandbox mcp_clients/c/sandbox mcp_servers/s/sandbox",
        ),
        native(
            json!({"mcp_clients": {"c": {"url": url, "enabled": false}, "d": {"url": url, "params": {
                "tool_filters": {"read_only": true}, "overrides": {"a": {"fixed": {"b": 1}}},
            }}}}),
            "/mcp_clients",
            "c/enabled d/params/tool_filters/read_only d/params/overrides d/params/overrides/a/fixed",
        ),
        native(
            json!({"gateway": {"auth": {"api_keys": {"k": {"key": "k", "id": "1", "expires": "2999-01-01"}}}}}),
            "/gateway/auth/api_keys/k",
            "id expires",
        ),
        native(
            json!({"agents": {"a": {"tool_filters": filters}}}),
            "/agents/a",
            "tool_filters tool_filters/allowed tool_filters/rejected",
        ),
        native(
            json!({"agents": {"a": {}}, "gateway": {"audit": "calls.jsonl", "auth": {
                "api_keys": {"k": {"key": "k", "agents": ["a"]}},
                "jwt": {"issuer": url, "audience": "x", "algorithms": ["RS256"], "agents_claim": "c", "scopes": ["s"]},
            }}}),
            "",
            "gateway gateway/audit gateway/auth gateway/auth/api_keys/k/agents gateway/auth/jwt/issuer
             gateway/auth/jwt/audience gateway/auth/jwt/algorithms gateway/auth/jwt/agents_claim gateway/auth/jwt/scopes",
        ),
    ]
}

fn manifest_cases() -> Vec<Case> {
    let url = "https://example.com";
    let agent = json!({"kind": "Agent", "metadata": {"name": "a"}, "spec": {"tools": ["a", "b"]}});
    let overlay = |spec, under, keys| {
        after(
            "a.yaml",
            json!({"include": ["agent.yaml", "m.yaml"]}),
            after(
                "agent.yaml",
                agent.clone(),
                manifest("Overlay", spec, under, keys),
            ),
        )
    };
    let constraints = json!({
        "type": "string", "enum": ["x"], "pattern": "x", "minimum": 1, "maximum": 2, "maxLength": 3,
        "maxItems": 4, "items": {"enum": ["x"]}, "properties": {"p": {"enum": ["x"]}},
    });
    let keywords = "type enum pattern minimum maximum maxLength maxItems items items/enum properties properties/p/enum";
    let mut parameter = constraints.clone();
    parameter["name"] = json!("p");
    parameter["required"] = json!(true);
    vec![
        manifest(
            "ToolServerRegistry",
            json!({"tool_servers": [{"id": "r", "protocol": "mcp", "url": url, "tools": ["a"], "cache_scope": "private"}]}),
            "/tool_servers/0",
            "tools cache_scope",
        ),
        manifest(
            "ToolServerRegistry",
            json!({"tool_servers": [{"id": "r", "protocol": "mcp", "command": "x", "sandbox": true}]}),
            "/tool_servers/0",
            "sandbox",
        ),
        manifest(
            "Tool",
            json!({"impl": {"command": ["x"], "sandbox": true}}),
            "/impl",
            "sandbox",
        ),
        manifest(
            "Tool",
            json!({"parameters": [parameter]}),
            "/parameters/0",
            &format!("required {keywords}"),
        ),
        manifest(
            "Tool",
            json!({"parameters": {"type": "object", "properties": {"p": constraints}}}),
            "/parameters/properties/p",
            keywords,
        ),
        manifest(
            "Tool",
            json!({"parameters": {"type": "object", "required": ["p"], "additionalProperties": false}}),
            "/parameters",
            "required additionalProperties",
        ),
        manifest(
            "Agent",
            json!({"tools": ["a", "b"], "tools_remove": ["b"], "infra_refs": ["standard:ollama"], "llm": {"provider": "ollama"}}),
            "",
            "tools tools_remove infra_refs llm llm/provider",
        ),
        overlay(
            json!({"target": {"kind": "Agent", "name": "a"}, "tools": ["c"], "patch": {"tools": ["a"], "tools_remove": ["a"]}}),
            "",
            "target target/name tools patch/tools patch/tools_remove",
        ),
        overlay(
            json!({"patch": {"tools": {"$op": {"clear": true, "replace": ["a", "b"], "remove": ["b"]}}}}),
            "/patch/tools/$op",
            "clear replace remove",
        ),
        manifest(
            "LLMProxy",
            json!({"proxy": {"api_base": url}, "models": {"allowed": ["m"]}}),
            "",
            "proxy proxy/api_base models/allowed",
        ),
        manifest(
            "LLMLocal",
            json!({"server": {"api_base": url}}),
            "",
            "server server/api_base",
        ),
    ]
}

fn editor_cases() -> Vec<Case> {
    let servers = json!({"mcpServers": {"s": {"command": "x"}}});
    let beside =
        |named, file, contents, keys| after(named, servers.clone(), case(file, contents, "", keys));
    let entry = json!({
        "command": "x", "disabled": false, "enabled": true, "sandboxEnabled": false, "tools": ["a"],
        "includeTools": ["a"], "allowedTools": ["a"], "enabled_tools": ["a"], "excludeTools": ["b"],
        "blockedTools": ["b"], "disabled_tools": ["b"], "disabledTools": ["b"],
    });
    let keys = Vec::from_iter(
        entry
            .as_object()
            .unwrap()
            .keys()
            .filter(|key| *key != "command")
            .cloned(),
    )
    .join(" ");
    vec![
        case("mcp.json", json!({"mcpServers": {"s": entry}}), "/mcpServers/s", &keys),
        beside(
            ".mcp.json",
            ".claude/settings.json",
            json!({
                "permissions": {"deny": ["mcp__s__b"]}, "disabledMcpjsonServers": ["t"], "disabledMcpServers": ["t"],
                "allowedMcpServers": [{"serverName": "s"}], "deniedMcpServers": [{"serverCommand": ["y"]}, {"serverUrl": "https://*"}],
            }),
            "permissions permissions/deny disabledMcpjsonServers disabledMcpServers allowedMcpServers
             allowedMcpServers/0/serverName deniedMcpServers deniedMcpServers/0/serverCommand deniedMcpServers/1/serverUrl",
        ),
        beside(
            "home/.gemini/settings.json",
            ".gemini/settings.json",
            json!({
                "mcp": {"allowed": ["s"], "excluded": ["t"]}, "tools": {"exclude": ["b"]}, "admin": {"mcp": {"enabled": true}},
                "allowMCPServers": ["s"], "excludeMCPServers": ["t"], "excludeTools": ["b"],
            }),
            "mcp mcp/allowed mcp/excluded tools/exclude admin/mcp/enabled allowMCPServers excludeMCPServers excludeTools",
        ),
        beside(".gemini/settings.json", "home/.gemini/mcp-server-enablement.json", json!({"t": {"enabled": false}}), "t/enabled"),
        beside(".cursor/mcp.json", ".cursor/cli.json", json!({"permissions": {"deny": ["Mcp(s:b)"]}}), "permissions permissions/deny"),
        beside(".vscode/mcp.json", ".vscode/settings.json", json!({"chat.mcp.access": "all", "chat.mcp.enabled": true}), "chat.mcp.access chat.mcp.enabled"),
    ]
}

fn cases() -> Vec<Case> {
    [native_cases(), manifest_cases(), editor_cases()]
        .into_iter()
        .flatten()
        .collect()
}

/// A key with its last letter dropped, that letter doubled, two letters swapped, and in capitals.
fn misspellings(key: &str) -> [String; 4] {
    let (start, last) = key.split_at(key.len() - 1);
    let mut swapped: Vec<char> = key.chars().collect();
    let at = swapped
        .windows(2)
        .rposition(|pair| pair[0] != pair[1])
        .unwrap();
    swapped.swap(at, at + 1);
    // Of three letters, a swap leaves too little to tell which key was meant.
    let swapped = if key.len() > 3 {
        String::from_iter(swapped)
    } else {
        format!("{key}s")
    };
    [
        start.to_owned(),
        format!("{key}{last}"),
        swapped,
        key.to_uppercase(),
    ]
}

/// The file with the restriction at `pointer` spoilt, in each way.
fn spoilt(file: &Value, pointer: &str) -> Vec<Value> {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let value = file.pointer(pointer).expect(pointer);
    let with = |new_key: &str, value: Value| {
        let mut file = file.clone();
        let section = file.pointer_mut(parent).unwrap().as_object_mut().unwrap();
        section.remove(key);
        section.insert(new_key.to_owned(), value);
        file
    };
    let wrong_types = match value {
        Value::Object(_) => vec![json!(7), json!([[7]])],
        Value::Array(_) => vec![json!({"a": ["b"]})],
        Value::Bool(_) | Value::Number(_) => vec![json!("some"), json!({"enum": 1})],
        _ => vec![json!({"a": "b"}), json!([["a"]])],
    };
    let values = [json!(null), json!(""), json!(" "), json!([""])]
        .into_iter()
        .chain(wrong_types);
    let misspelt = misspellings(key).map(|key| with(&key, value.clone()));
    values
        .map(|value| with(key, value))
        .chain(misspelt)
        .collect()
}

#[test]
fn no_restriction_loads_when_it_is_misspelt_blank_or_of_the_wrong_type() {
    let mut loaded = Vec::new();
    for Case {
        files,
        restrictions,
    } in cases()
    {
        let project = files
            .iter()
            .fold(Project::new(), |project, (name, contents)| {
                project.file(name, contents.to_string())
            });
        let named = [files[0].0];
        if let Err(error) = project.load(&named) {
            panic!("{error}");
        }
        let (name, contents) = files.last().unwrap();
        for pointer in restrictions {
            for variant in spoilt(contents, &pointer) {
                std::fs::write(project.path(name), variant.to_string()).unwrap();
                if project.load(&named).is_ok() {
                    loaded.push(format!("{pointer} in {variant}"));
                }
            }
        }
    }
    assert!(loaded.is_empty(), "these load:\n{}", loaded.join("\n"));
}

#[test]
fn every_restriction_of_the_schemas_has_a_case() {
    let pointers: Vec<_> = cases()
        .into_iter()
        .flat_map(|case| case.restrictions)
        .collect();
    let covered: BTreeSet<_> = pointers
        .iter()
        .filter_map(|pointer| pointer.rsplit('/').next())
        .collect();
    let schema = |name: &&str| {
        serde_json::from_str::<Value>(&toolrail_config::schema(name).unwrap()).unwrap()
    };
    let schemas: Vec<_> = toolrail_config::SCHEMAS.iter().map(schema).collect();
    let sections = schemas.iter().flat_map(|schema| {
        schema["definitions"]
            .as_object()
            .unwrap()
            .values()
            .chain([schema])
    });
    let properties = sections
        .filter_map(|section| section["properties"].as_object())
        .flatten();
    let marked = properties.filter(|(_, property)| property["$comment"].is_string());
    let marked: BTreeSet<_> = marked.map(|(key, _)| key.as_str()).collect();
    assert!(marked.contains("agents_claim"));
    assert_eq!(
        Vec::from_iter(marked.difference(&covered)),
        Vec::<&&str>::new()
    );
}

#[test]
fn an_empty_allow_list_allows_nothing() {
    let config = yaml(
        "agents: {a: {tool_filters: {allowed: []}}}
gateway: {auth: {api_keys: {k: {key: k, agents: []}}}}
---
kind: Agent
metadata: {name: m}
spec: {tools: []}",
    )
    .clean();
    assert_eq!(config.agents["a"].tool_filters.allowed, Some(vec![]));
    assert_eq!(config.agents["m"].tools, Some(vec![]));
    assert_eq!(
        config.gateway.auth.unwrap().api_keys["k"].agents,
        Some(vec![])
    );
    yaml("gateway: {auth: {jwt: {issuer: 'https://a.example', audience: a, algorithms: []}}}")
        .fails(&["empty `algorithms`"]);
}

#[test]
fn a_restriction_at_the_wrong_depth_is_refused_and_other_unknown_keys_are_warnings() {
    for (text, advice) in [
        ("auth: {api_keys: {a: k}}", "under `gateway`"),
        ("agents: {a: {rejected: [wipe]}}", "`tool_filters`"),
        ("agents: {a: {gateway: {auth: none}}}", "at the top level"),
        (
            "kind: Agent\nmetadata: {name: a}\nspec: {}\ntools: [read]",
            "under `spec`",
        ),
        (
            "kind: Overlay\nspec: {patch: {}, tools_remove: [a]}",
            "under `patch`",
        ),
        ("kind: Overlai\nspec: {}", "did you mean `Overlay`?"),
        (
            "kind: Tool\nmetadata: {name: t}\nspec: {parameters: [{name: a, choices: [b]}]}",
            "`enum`",
        ),
        (
            "models: {m: {base_url: 'http://127.0.0.1'}}",
            "under the model's `params`",
        ),
        (
            "models: {m: {params: {api_base: 'http://127.0.0.1'}}}",
            "as `base_url`",
        ),
        ("models: {m: {params: {client_arg: {}}}}", "as `base_url`"),
    ] {
        yaml(text).fails(&[advice]);
    }
    yaml("owner: ops\nx-gatway: {}").warns(&["unknown key `owner`"]);
}

#[test]
fn a_variable_that_looks_like_a_setting_and_is_none_is_refused() {
    let load = |name| Project::new().env(name, "1").yaml("version: 1");
    load("TOOLRAIL_GATEWAY_AUDTI").fails(&["did you mean TOOLRAIL_GATEWAY_AUDIT?"]);
    load("TOOLRAIL_GATWAY_AUDIT").fails(&["did you mean TOOLRAIL_GATEWAY_AUDIT?"]);
    load("TOOLRAIL_LIMITS_CALLS").fails(&["is no setting"]);
    load("TOOLRAIL_GATEWAY_AUTH").fails(&["only be set in a file"]);
    load("TOOLRAIL_KEY").clean();
    Project::new()
        .env("TOOLRAIL_GATEWAY_KEY", "k")
        .yaml("gateway: {auth: {api_keys: {a: '${TOOLRAIL_GATEWAY_KEY}'}}}")
        .clean();
    let in_kubernetes = Project::new()
        .env("TOOLRAIL_GATEWAY_SERVICE_HOST", "10.0.0.1")
        .env("TOOLRAIL_GATEWAY_PORT", "tcp://10.0.0.1:80");
    in_kubernetes.yaml("version: 1").clean();
}
