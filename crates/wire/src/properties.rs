//! Seeded property tests of the scanner, the writer and both framings, with their edge cases.

use bytes::{Buf, Bytes, BytesMut};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde::de::IgnoredAny;
use tokio_util::codec::Decoder;
use toolrail_json::{MAX_DEPTH, RawObject};

use crate::{
    Framing, Id, Incoming, Invalid, Limit, Line, Lines, Message, ParamHeaders, RawJson, RpcError,
    SseEvent, SseItem, SseParser, header,
};

/// JSON text with odd spacing, escapes and numbers that no machine type holds.
fn json_text() -> impl Strategy<Value = String> {
    let string = r#""([a-z é😀]{1,70}|\\[nrt"\\/]|\\u00[0-9a-f]{2}){0,4}""#;
    let number = r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,2})?";
    let leaf = prop_oneof![string, number, "true|false|null"];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        let member = (string, "[ \t\r\n]{0,2}", inner.clone());
        let member = member.prop_map(|(key, gap, value)| format!("{key}{gap}:{gap}{value}"));
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(|all| format!("[{}]", all.join(",\n"))),
            prop::collection::vec(member, 0..4).prop_map(|all| format!("{{{} }}", all.join(","))),
        ]
    })
}

fn stream_bytes() -> impl Strategy<Value = Vec<u8>> {
    let words = [
        "\n",
        "\r",
        "\r\n",
        "data:",
        "data: ",
        "id: 1",
        "event: e",
        ":",
        "{\"id\":7,",
    ];
    let piece = prop_oneof![
        4 => prop::sample::select(words.to_vec()).prop_map(Vec::from),
        1 => prop::collection::vec(any::<u8>(), 0..8),
        1 => (0..400_usize).prop_map(|length| vec![b'x'; length]),
    ];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

fn lines(bytes: &[u8], chunk: usize, max: usize) -> Vec<Line> {
    let mut decoder = Lines::new(max);
    let mut buffer = BytesMut::new();
    let mut out = Vec::new();
    for chunk in bytes.chunks(chunk) {
        buffer.extend_from_slice(chunk);
        out.extend(std::iter::from_fn(|| decoder.decode(&mut buffer).unwrap()));
        assert!(buffer.len() <= max.max(256) + 1);
    }
    out.extend(std::iter::from_fn(|| {
        decoder.decode_eof(&mut buffer).unwrap()
    }));
    out
}

fn events(bytes: &[u8], chunk: usize, max: usize) -> Vec<SseItem> {
    let mut parser = SseParser::new(max);
    let mut out = Vec::new();
    for chunk in bytes.chunks(chunk) {
        parser.push(chunk);
        out.extend(std::iter::from_fn(|| parser.next_item()));
    }
    out
}

fn single(text: impl Into<Bytes>) -> Result<Message, Invalid> {
    match Incoming::parse(&text.into()) {
        Incoming::Single(message) => message,
        Incoming::Batch(_) => panic!("a batch"),
    }
}

fn result(value: impl Into<Bytes>) -> Message {
    Message::Response {
        id: Some(Id::Number(7)),
        outcome: Ok(RawObject::new().with("v", RawJson::from_validated(value.into()))),
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn scanner_agrees_with_serde_on_damaged_json(
        json in json_text(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 16),
    ) {
        let whole = format!("{{\"v\":{json}}}").into_bytes();
        for (at, byte) in damage {
            let at = at.index(whole.len());
            let mut changed = whole.clone();
            let mut shorter = whole.clone();
            changed[at] = byte;
            shorter.remove(at);
            for text in [changed, shorter, whole[..at].to_vec()] {
                let valid = std::str::from_utf8(&text)
                    .is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
                let refused = matches!(
                    Incoming::parse(&text.into()),
                    Incoming::Single(Err(invalid)) if invalid.error.code() == RpcError::PARSE_ERROR
                );
                prop_assert_eq!(valid, !refused);
            }
        }
    }

    #[test]
    fn values_survive_every_framing(json in json_text(), chunk in 1..64_usize) {
let sent = result(json.clone());
let flat = result(json.replace(['\r', '\n'], " "));
        prop_assert_eq!(single(sent.encode(Framing::Body).into_bytes()), Ok(sent.clone()));
        let line = lines(&sent.encode(Framing::Line).into_bytes(), chunk, 1 << 20);
        let [Line::Complete(line)] = &line[..] else { panic!("{line:?}") };
        prop_assert_eq!(single(line.clone()), Ok(flat.clone()));
        let event = events(&sent.encode(Framing::Event).into_bytes(), chunk, 1 << 20);
        let [SseItem::Event(event)] = &event[..] else { panic!("{event:?}") };
        prop_assert_eq!(single(event.data.clone()), Ok(flat));
    }

    #[test]
    fn chunking_never_matters(bytes in stream_bytes(), chunk in 1..40_usize, max in 1..600_usize) {
        prop_assert_eq!(lines(&bytes, chunk, max), lines(&bytes, usize::MAX, max));
        prop_assert_eq!(events(&bytes, chunk, max), events(&bytes, usize::MAX, max));
        prop_assert!(Incoming::parse(&bytes.into()).into_messages().count() > 0);
    }

    #[test]
    fn any_text_survives_a_header(text in r"(=\?base64\?)?(?s:.){0,12}(\?=)?") {
        let value = header::encode(&text);
        prop_assert_eq!(header::decode(&value), Some(text.into()));
    }
}

#[test]
fn nesting_is_read_to_the_limit_and_no_further() {
    let nested = |depth| {
        let value = "[".repeat(depth) + &"]".repeat(depth);
        single(result(value).encode(Framing::Body).into_bytes())
    };
    assert!(nested(MAX_DEPTH).is_ok());
    for depth in [MAX_DEPTH + 1, 1_000_000] {
        let invalid = nested(depth).unwrap_err();
        assert_eq!(
            (invalid.id, invalid.is_response),
            (Some(Id::Number(7)), true)
        );
    }
}

#[test]
fn an_id_keeps_its_text_whatever_number_it_is() {
    let max = u64::MAX.to_string();
    for (text, number) in [
        ("0", Some(0)),
        (&max, Some(u64::MAX)),
        ("18446744073709551616", None),
        ("184467440737095516150", None),
        ("-0", None),
        ("1e3", None),
        ("1.5", None),
    ] {
        let json = RawJson::parse(text.to_owned()).unwrap();
        let id = Id::from_json(&json).unwrap();
        assert_eq!((id.as_u64(), id.to_json()), (number, json));
    }
}

#[test]
fn an_overlong_line_keeps_its_id_from_either_end() {
    let pad = "x".repeat(2000);
    let text = format!(
        "{{\"id\":1,\"result\":\"{pad}\"}}\n{{\"result\":\"{pad}\",\"id\":2}}\n\
         {{\"result\":{{\"a\":\"{pad}\",\"id\":3}}}}\n{}\r\n",
        &pad[..500]
    );
    let expected = [
        Line::TooLong(Some(Id::Number(1)), Limit::Length(500)),
        Line::TooLong(Some(Id::Number(2)), Limit::Length(500)),
        Line::TooLong(None, Limit::Length(500)),
        Line::Complete(pad[..500].to_owned().into()),
    ];
    assert_eq!(lines(text.as_bytes(), 100, 500), expected);
}

#[test]
fn a_buffer_does_not_keep_the_memory_of_a_long_line() {
    let mut buffer = BytesMut::from(&*format!("{}\nshort", "x".repeat(1 << 20)));
    let line = Lines::new(usize::MAX).decode(&mut buffer).unwrap();
    assert!(matches!(line, Some(Line::Complete(_))));
    drop(line);
    assert!(!buffer.try_reclaim(1 << 19));
    assert_eq!(buffer, "short");
}

#[test]
fn events_follow_the_standard() {
    let mut parser = SseParser::new(100);
    parser.push(
        "\u{feff}id: a\nretry: 250\ndata:\n\n: hi\n\nevent: e\rdata: 1\r\ndata:2\n\nid: b\n"
            .as_bytes(),
    );
    let name = "e".into();
    let data = "1\n2".into();
    assert_eq!(
        parser.next_item(),
        Some(SseItem::Event(SseEvent { name, data }))
    );
    assert_eq!(parser.next_item(), None);
    assert_eq!(parser.last_event_id(), Some("a"));
    assert_eq!(parser.retry().map(|wait| wait.as_millis()), Some(250));
}

#[test]
fn a_retry_with_a_sign_is_ignored_and_an_overlong_id_is_not_kept() {
    let mut parser = SseParser::new(1 << 20);
    let id = "7".repeat(10_000);
    parser.push(format!("retry: 250\nid: a\n\nretry: +50\nid: {id}\n\n").as_bytes());
    assert_eq!(parser.next_item(), None);
    assert_eq!(parser.retry().map(|wait| wait.as_millis()), Some(250));
    assert_eq!(parser.last_event_id(), None);
}

#[test]
fn of_a_repeated_member_the_last_counts_even_if_it_is_null() {
    let start = r#"{"jsonrpc":"2.0","id":7,"#;
    for (repeated, plain) in [
        (
            r#""method":"m","params":{"a":1},"params":null}"#,
            r#""method":"m"}"#,
        ),
        (
            r#""method":"m","method":null,"result":{}}"#,
            r#""result":{}}"#,
        ),
        (r#""error":{},"error":null,"result":{}}"#, r#""result":{}}"#),
    ] {
        let expected = single(format!("{start}{plain}")).unwrap();
        assert_eq!(single(format!("{start}{repeated}")), Ok(expected));
    }
}

#[test]
fn a_large_value_is_not_copied() {
    let value = RawJson::from("x".repeat(100_000)).into_bytes();
    let mut encoded = result(value.clone()).encode(Framing::Line);
    encoded.advance(encoded.chunk().len());
    assert_eq!(encoded.chunk().as_ptr(), value.as_ptr());
}

#[test]
fn wrong_envelopes_are_invalid_requests() {
    for text in [
        "[]",
        "7",
        r#"{"id":1,"method":"ping"}"#,
        r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"ping","params":3}"#,
        r#"{"level":"info","error":"a log line"}"#,
    ] {
        assert_eq!(
            single(text).unwrap_err().error.code(),
            RpcError::INVALID_REQUEST,
            "{text}"
        );
    }
}

#[test]
fn mirrored_arguments_are_written_and_checked() {
    let mirrors = ParamHeaders::from_schema(
        br#"{"properties":{"x-mcp-header":{},"n":{"type":"integer","x-mcp-header":"N"},
            "a":{"properties":{"b":{"type":"string","x-mcp-header":"B"}}}}}"#,
    )
    .unwrap();
    let arguments = RawJson::from_static(r#"{"n":42.0,"a":{"b":" padded "}}"#);
    let headers: http::HeaderMap = mirrors.headers(Some(&arguments)).into_iter().collect();
    assert_eq!(headers["mcp-param-n"], "42");
    assert_eq!(headers["mcp-param-b"], "=?base64?IHBhZGRlZCA=?=");
    assert_eq!(mirrors.check(&headers, Some(&arguments)), Ok(()));
    assert!(
        mirrors
            .check(&headers, Some(&RawJson::from_static(r#"{"n":42}"#)))
            .is_err()
    );
    assert!(
        mirrors
            .check(&http::HeaderMap::new(), Some(&arguments))
            .is_err()
    );
}

#[test]
fn misplaced_annotations_are_refused() {
    for property in [
        r#"{"type":"number","x-mcp-header":"A"}"#,
        r#"{"type":"string","x-mcp-header":""}"#,
        r#"{"type":"string","x-mcp-header":"a b"}"#,
        r#"{"items":{"type":"string","x-mcp-header":"A"}}"#,
        r#"{"type":"string","x-mcp-header":"A"},"q":{"type":"string","x-mcp-header":"a"}"#,
    ] {
        let schema = format!(r#"{{"properties":{{"p":{property}}}}}"#);
        assert!(
            ParamHeaders::from_schema(schema.as_bytes()).is_err(),
            "{property}"
        );
    }
}
