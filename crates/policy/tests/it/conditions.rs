//! What a condition sees, and that no spelling of the arguments gets past one.

use serde_json::json;
use toolrail_policy::registry::*;
use toolrail_policy::{Action, Condition, Policy, Rule, lint};

use crate::scene::*;

async fn runs(condition: &str, arguments: &str) -> bool {
    let scene = Scene::new([rule("write", Action::Deny).when(when(condition))]);
    let outcome = scene.call("write", arguments, &CallContext::new()).await;
    assert_eq!(outcome.is_ok(), !scene.ran().is_empty());
    if let Err(refusal) = &outcome {
        assert_eq!(refusal.rule(), Some("deny write"));
    }
    outcome.is_ok()
}

#[tokio::test]
async fn no_spelling_of_the_arguments_makes_a_rule_miss() {
    let cases: [(&str, &[&str], &[&str]); 9] = [
        (
            r#"!within(args.path, "/work/")"#,
            &[
                r#"{"path": "/work"}"#,
                r#"{"path": "//work/./a/../b", "Other": 1}"#,
                r#"{"p\u0061th": "\/work/a"}"#,
            ],
            &[
                r#"{"path": "/work/../etc"}"#,
                r#"{"path": "/workshop"}"#,
                r#"{"path": "work/a"}"#,
                r#"{"path": "/work/\u002e\u002e/etc"}"#,
                r#"{"path": "/work/..\\etc"}"#,
                r#"{"path": "/etc\u0000/../work/a"}"#,
                r#"{"path": "/work/\ud800"}"#,
                r#"{"path": "/etc", "path": "/work"}"#,
                r#"{"path": "/work", "p\u0061th": "/etc"}"#,
                r#"{"path": "/work", "PATH": "/etc"}"#,
                r#"{"path": ["/etc"]}"#,
                r#"{"path": null}"#,
                "{}",
            ],
        ),
        (
            "args.force == true",
            &["{}", r#"{"force": false}"#],
            &[
                r#"{"force": true}"#,
                r#"{"force": "true"}"#,
                r#"{"force": 1}"#,
                r#"{"Force": true}"#,
            ],
        ),
        (
            r#"args.branch == "main""#,
            &[r#"{"branch": "dev"}"#],
            &[
                r#"{"branch": "m\u0061in"}"#,
                r#"{"branch": ["main"]}"#,
                r#"{"branch": null}"#,
            ],
        ),
        (
            "args.id in [7, 9007199254740992]",
            &[r#"{"id": 8}"#, r#"{"id": 7.5}"#],
            &[
                r#"{"id": 7.0}"#,
                r#"{"id": 0.7e1}"#,
                r#"{"id": "7"}"#,
                r#"{"id": 9007199254740993}"#,
            ],
        ),
        (
            "args.amount > 100",
            &[
                r#"{"amount": 100.000}"#,
                r#"{"amount": -0}"#,
                r#"{"amount": 1, "id": 123456789012345678901234567890}"#,
            ],
            &[
                r#"{"amount": 1e3}"#,
                r#"{"amount": 1e999}"#,
                r#"{"amount": 18446744073709551617}"#,
                r#"{"amount": 100.0000000000000000001}"#,
                r#"{"amount": "500"}"#,
            ],
        ),
        (
            "has(args.options) && args.options.?wipe.orValue(false) != false",
            &[
                "{}",
                r#"{"options": null}"#,
                r#"{"options": {"wipe": false}}"#,
            ],
            &[
                r#"{"options": {"wipe": true, "wipe": false}}"#,
                r#"{"options": {"Wipe": true}}"#,
                r#"{"options": {"wipe": 1}}"#,
                r#"{"options": "{\"wipe\": true}"}"#,
            ],
        ),
        (
            r#"args.paths.exists(path, path.lowerAscii().matches("\\.env$"))"#,
            &[r#"{"paths": ["a", "b.envy"]}"#],
            &[
                r#"{"paths": ["a", ".ENV"]}"#,
                r#"{"paths": ".env"}"#,
                r#"{"paths": [[".env"]]}"#,
            ],
        ),
        (
            r#"args.exists(name, type(args[name]) == string && args[name].contains("secret"))"#,
            &[r#"{"a": 1, "b": "c"}"#],
            &[r#"{"a": 1, "b": "a secret"}"#],
        ),
        ("args.path", &[], &[r#"{"path": "neither true nor false"}"#]),
    ];
    for (condition, harmless, refused) in cases {
        for arguments in harmless {
            assert!(
                runs(condition, arguments).await,
                "{condition} refused {arguments}"
            );
        }
        for arguments in refused {
            assert!(
                !runs(condition, arguments).await,
                "{condition} missed {arguments}"
            );
        }
    }
}

#[tokio::test]
async fn a_tool_that_is_always_denied_is_not_listed_and_says_why_when_called() {
    let outsider = r#"!tool.read_only && tool.provider == "shelf" && agent == "clerk"
        && !("ops" in caller.groups && caller.claims.level >= 2 && caller.id == "ana")"#;
    let scene = Scene::of([Policy::new("")
        .rule(
            rule("*", Action::Deny)
                .when(when(outsider))
                .message("Ask ops"),
        )
        .rule(rule("read", Action::Allow))
        .rule(rule("write", Action::Ask).when(when("args.force")))
        .otherwise(Action::Deny, "default")]);
    let ana = Caller::verified("issuer", "ana", None).with_groups(vec!["ops".into()]);
    let ana = CallContext::new().with_extension(ana.with_claims(json!({"level": 2})));
    let names = async |cx| {
        let tools = scene.router.list_tools(cx).await.unwrap();
        Vec::from_iter(tools.iter().map(|tool| tool.name().to_owned()))
    };
    let bob = caller("bob");
    assert_eq!(names(&ana).await, ["read", "write"]);
    assert_eq!(names(&bob).await, ["read"]);
    let refusal = scene.call("write", "{}", &bob).await.unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "denied by policy: Ask ops (rule at deny *)"
    );
    assert_eq!(
        scene.call("write", "{}", &ana).await.unwrap_err().rule(),
        Some("default")
    );
    assert!(
        !scene
            .call("writ", "{}", &bob)
            .await
            .unwrap_err()
            .to_string()
            .contains("write")
    );
    assert!(scene.ran().is_empty());
}

#[test]
fn an_expression_that_cannot_work_does_not_compile() {
    for (source, at, message) in [
        ("args.a == ", "", "mismatched input"),
        ("args.a == 1 &&\n  arg.b", "b", "`arg` is unknown"),
        ("tool.readonly", "readonly", "`tool` has no `readonly`"),
        ("caller.group == 1", "group == 1", "`caller` has no `group`"),
        (
            "args.a.startswith('x')",
            "('x')",
            "no function `startswith`",
        ),
        (
            "within(args.a, 'work')",
            "(args.a, 'work')",
            "absolute folder",
        ),
        (
            "args.a.matches('(')",
            "('(')",
            "no valid regular expression",
        ),
        ("[1].all(x, x > 0) && x", "x", "`x` is unknown"),
    ] {
        let error = Condition::cel(source).unwrap_err();
        assert!(error.message.contains(message), "{source}: {error}");
        let rest = &source[error.offset.unwrap()..];
        assert_eq!(rest.trim_start_matches('.'), at, "{source}");
    }
}

#[tokio::test]
async fn a_rule_that_guards_nothing_is_found() {
    let table = Scene::new([]).router.table(&CallContext::new()).await;
    let routes = Vec::from_iter(table.routes().iter().map(|route| &**route));
    let found = |rule: Rule| {
        let findings = lint(&Policy::new("").rule(rule), &routes).into_iter();
        Vec::from_iter(findings.map(|finding| (finding.message, finding.is_slip)))
    };
    let one = |message: &str, is_slip| [(format!("the rule at {message}"), is_slip)];
    assert_eq!(
        found(rule("w*", Action::Deny).when(when("args.path == ''"))),
        []
    );
    assert_eq!(
        found(rule("push", Action::Deny)),
        one(r#"deny push: no tool matches "push""#, false)
    );
    assert_eq!(
        found(rule("wirte", Action::Deny)),
        one(
            r#"deny wirte: no tool matches "wirte"; did you mean "write"?"#,
            true
        )
    );
    assert_eq!(
        found(rule("*", Action::Ask).when(when("has(args.pth)"))),
        one(
            r#"ask *: none of its tools has the argument "pth"; did you mean "path"?"#,
            true
        )
    );
}

#[tokio::test]
async fn a_null_does_not_hide_a_default_from_a_rule() {
    let condition = "has(args.force) && args.force == false";
    assert!(runs(condition, r#"{"force": true, "path": null}"#).await);
    assert!(!runs(condition, "{}").await);
    assert!(!runs(condition, r#"{"force": null}"#).await);
}

#[tokio::test]
async fn a_default_counts_in_whichever_branch_of_the_schema_it_is() {
    let branch = |name: &str| json!({"properties": {"branch": {"default": name}}});
    for schema in [
        json!({"allOf": [branch("main")]}),
        json!({"$ref": "#/$defs/a", "$defs": {"a": branch("main")}}),
        json!({"anyOf": [branch("dev"), branch("main")]}),
    ] {
        let condition = when(r#"has(args.branch) && args.branch == "main""#);
        let policy = Policy::new("").rule(rule("write", Action::Deny).when(condition));
        let scene = Scene::with_schema([policy], schema);
        let cx = CallContext::new();
        assert!(scene.call("write", "{}", &cx).await.is_err());
        let other = r#"{"branch": "dev"}"#;
        assert!(scene.call("write", other, &cx).await.is_ok());
    }
}

#[tokio::test]
async fn comparisons_are_as_strict_inside_lists_and_maps() {
    for (condition, harmless, refused) in [
        ("args.a == [1]", r#"["1", 2]"#, r#"["1"]"#),
        ("!(args.a != [[1]])", "[[2.5]]", r#"[["1"]]"#),
        ("args.a in [[1], [2]]", "[3]", r#"["2"]"#),
        ("args.a == {'b': 1}", r#"{"b": 2}"#, r#"{"b": "1"}"#),
        ("args.a == {'b': 1}", r#"{"c": "1"}"#, r#"{"B": 1}"#),
        ("args.a in {'7': true}", r#""8""#, "7"),
        ("args.?a == {'b': 1}.?b", "2", r#""1""#),
    ] {
        for (value, expected) in [(harmless, true), (refused, false)] {
            let ran = runs(condition, &format!(r#"{{"a": {value}}}"#)).await;
            assert_eq!(ran, expected, "{condition} with {value}");
        }
    }
}

#[tokio::test]
async fn a_default_counts_at_any_depth() {
    let options = json!({"properties": {"force": {"default": true}}});
    let reference = json!({"$ref": "#/$defs/options"});
    for (schema, place, value) in [
        (options.clone(), "args.a", "@"),
        (json!({"anyOf": [reference, {}]}), "args.a", "@"),
        (json!({"items": reference}), "args.a[0]", "[@]"),
        (json!({"prefixItems": [options]}), "args.a[0]", "[@]"),
        (
            json!({"additionalProperties": options}),
            "args.a.b",
            r#"{"b": @}"#,
        ),
    ] {
        let condition = when(&format!("has({place}.force) && {place}.force"));
        let policy = Policy::new("").rule(rule("write", Action::Deny).when(condition));
        let schema = json!({"properties": {"a": schema}, "$defs": {"options": options}});
        let scene = Scene::with_schema([policy], schema);
        for (given, expected) in [
            ("{}", false),
            (r#"{"force": null}"#, false),
            (r#"{"force": false}"#, true),
        ] {
            let arguments = format!(r#"{{"a": {}}}"#, value.replace('@', given));
            let outcome = scene.call("write", &arguments, &CallContext::new()).await;
            assert_eq!(outcome.is_ok(), expected, "{place} in {arguments}");
        }
    }
}

#[tokio::test]
async fn defaults_that_never_end_refuse_the_call() {
    let schema = json!({"properties": {"a": {"$ref": "#", "default": {}}}});
    let policy = Policy::new("").rule(rule("write", Action::Deny).when(when("has(args.a.b)")));
    let scene = Scene::with_schema([policy], schema);
    let outcome = scene.call("write", "{}", &CallContext::new()).await;
    assert!(outcome.unwrap_err().to_string().contains("nest too deep"));
}

#[tokio::test]
async fn a_declared_key_in_another_case_does_not_pass_a_rule_on_all_keys() {
    let inner = json!({"properties": {"force": {}}});
    let schema = json!({"properties": {"force": {}, "a": inner}});
    for (place, harmless, refused) in [
        ("args", r#"{"Other": 1}"#, r#"{"Force": 1}"#),
        ("args.a", r#"{"a": {"Other": 1}}"#, r#"{"a": {"Force": 1}}"#),
    ] {
        let condition = when(&format!("{place}.exists(k, k == 'force')"));
        let policy = Policy::new("").rule(rule("write", Action::Deny).when(condition));
        let scene = Scene::with_schema([policy], schema.clone());
        let cx = CallContext::new();
        assert!(scene.call("write", harmless, &cx).await.is_ok());
        assert!(scene.call("write", refused, &cx).await.is_err());
    }
}

#[tokio::test]
async fn an_undeclared_key_in_another_case_does_not_pass_a_rule_that_names_it() {
    for condition in [
        "'wipe' in @",
        "@.exists(k, k == 'wipe')",
        "!@.all(k, 'wipe' != k)",
        "@.exists(k, k in ['hard', 'wipe'])",
        "@.exists(k, k in {'wipe': 1})",
        "['hard', 'wipe'].exists(k, k in @)",
        "'wipe' in @.map(k, k)",
    ] {
        for (place, outer) in [("args", "@"), ("args.a", r#"{"a": @}"#)] {
            let condition = condition.replace('@', place);
            for (key, expected) in [("Other", true), ("wipe", false), ("Wipe", false)] {
                let arguments = outer.replace('@', &json!({key: 1}).to_string());
                let ran = runs(&condition, &arguments).await;
                assert_eq!(ran, expected, "{condition} with {arguments}");
            }
        }
    }
}

#[tokio::test]
async fn a_key_is_not_refused_for_resembling_some_other_string_of_the_condition() {
    for condition in [
        "!args.exists(k, k.lowerAscii() == 'wipe')",
        "!args.exists(k, k in ['wipe', 'Wipe'])",
        "args.exists(k, k == 'Wipe' && args[k] == 'wipe')",
        "args.path == 'wipe'",
    ] {
        let ran = runs(condition, r#"{"path": "a", "Wipe": "b"}"#).await;
        assert!(ran, "{condition}");
    }
}
