//! The validator against serde_json, with each set of vector instructions that this processor has.

use fearless_simd::Simd;
use serde::de::IgnoredAny;

use super::*;

fn levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        [
            best.as_sse4_2().map(Simd::level),
            best.as_avx2().map(Simd::level),
        ]
        .into_iter()
        .flatten(),
    );
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

/// A window accepts just what serde does, with `elements` in it after `lead` bytes. More JSON follows
/// the container, as it does in a message, and must not be taken for a part of it.
#[track_caller]
fn assert_agrees(levels: &[Level], is_object: bool, lead: usize, elements: &str) {
    let (open, close) = if is_object {
        (r#"{"a":0,"#, '}')
    } else {
        ("[0,", ']')
    };
    let rest = r#""a":[1,{"b":2}],"#.repeat(33);
    let text = format!("{open}{}{elements}{close},{rest}", " ".repeat(lead));
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
    let expected = values.next().unwrap().ok().map(|_| values.byte_offset());
    for &level in levels {
        let end = container_end(level, text.as_bytes(), 0, MAX_DEPTH);
        assert_eq!(end.ok(), expected, "{level:?}: {lead} {elements}");

        let nesting = Nesting::NONE.opened(is_object);
        let (end, left) = window::skip_elements(level, text.as_bytes(), open.len(), nesting, 9);
        let end = (left == Nesting::NONE).then_some(end);
        // It may refuse for a bad escape past the end, which is no part of the value.
        let may_refuse = end.is_none() && expected.is_some_and(|end| text[end..].contains('\\'));
        assert!(
            end == expected || may_refuse,
            "{level:?}: {lead} {elements}: {end:?}"
        );
    }
}

fn sequences(pieces: &[&str], length: usize) -> Vec<String> {
    (0..length).fold(vec![String::new()], |shorter, _| {
        let longer = |start| pieces.iter().map(move |piece| format!("{start}{piece}"));
        shorter.iter().flat_map(longer).collect()
    })
}

#[test]
fn each_byte_is_in_its_own_classes_at_each_place() {
    for (level, shift) in levels()
        .into_iter()
        .flat_map(|level| (0..256).map(move |n| (level, n)))
    {
        let bytes = Vec::from_iter((0..512_usize).map(|at| (at + at / 256 + shift) as u8));
        let places =
            |test: &dyn Fn(u8) -> bool| Vec::from_iter((0..512).filter(|&at| test(bytes[at])));
        fearless_simd::dispatch!(level, simd => {
            let planes = planes::Planes::of(simd, &bytes);
            assert!(planes.controls().positions().eq(places(&|byte| byte < b' ')));
            assert!(planes.digits().positions().eq(places(&|byte| byte.is_ascii_digit())));
            for wanted in b' '..=b'~' {
                assert!(planes.equal(wanted).positions().eq(places(&|byte| byte == wanted)));
            }
        });
    }
}

#[test]
fn a_container_with_no_other_in_it_counts_towards_the_depth() {
    let elements = format!("{}[1],{}0", "0,".repeat(300), "0,".repeat(300));
    for level in levels() {
        for depth in 1..=MAX_DEPTH {
            let text = "[".repeat(depth) + &elements + &"]".repeat(depth);
            let end = |max| container_end(level, text.as_bytes(), 0, max);
            assert_eq!(end(depth + 1), Ok(text.len()));
            assert_eq!(end(depth), Err(ScanError::Depth));
        }
    }
}

#[test]
fn every_short_run_of_tokens_is_judged_as_serde_does() {
    let levels = levels();
    let tokens = ["{", "}", "[", "]", ",", ":", r#""k""#, "1", " "];
    for run in sequences(&tokens, 5) {
        assert_agrees(&levels, false, 61, &format!("{run},0"));
        assert_agrees(&levels, true, 61, &format!(r#"{run},"b":0"#));
    }
}

#[test]
fn every_short_number_or_literal_is_judged_as_serde_does() {
    let levels = levels();
    let pieces = [
        "", "0", "7", "-", "+", ".", "e", "E", "true", "nul", "l", "false", "\u{b}", "é",
    ];
    for value in sequences(&pieces, 4) {
        assert_agrees(&levels, false, 61, &format!("{value},-0.5"));
    }
}

#[test]
fn damage_is_found_wherever_a_window_ends() {
    let levels = levels();
    let row = r#"{"on":true,"id":-10,"name":"a,b: [c]","at" : 0.25,"tags":[[],{},"\"",1e3,null]}"#;
    let whole = format!("{row},\n{row}");
    for lead in (400..500).step_by(3) {
        assert_agrees(&levels, false, lead, &whole);
        for at in 0..whole.len() {
            for damage in ["", "\"", "\\", ",", ":", "[", "}", "0", "x", "\n"] {
                let damaged = [&whole[..at], damage, &whole[at + 1..]].concat();
                assert_agrees(&levels, false, lead, &format!("0,{damaged}"));
            }
        }
    }
}

#[test]
fn a_run_is_followed_across_whole_blocks() {
    let levels = levels();
    for length in 0..400 {
        let [spaces, digits, letters] = [" ", "7", "a"].map(|byte| byte.repeat(length));
        for after in [",0", "x,0", ":0", ""] {
            assert_agrees(&levels, false, 0, &format!("0,{spaces}1{after}"));
            assert_agrees(&levels, false, 0, &format!("1{digits}.5{after}"));
            assert_agrees(&levels, true, 0, &format!(r#""{letters}"{after}"#));
            assert_agrees(
                &levels,
                true,
                0,
                &format!(r#""a":{{"b":"{letters}"}}{after}"#),
            );
        }
    }
}

#[test]
fn nesting_is_read_to_the_limit_within_windows_too() {
    let levels = levels();
    let nested = |pairs| r#"[0,{"a":0,"b":"#.repeat(pairs) + "0" + &"},0]".repeat(pairs);
    for pairs in 1..=MAX_DEPTH / 2 {
        let text = nested(pairs);
        for &level in &levels {
            let end = |text: &str| container_end(level, text.as_bytes(), 0, MAX_DEPTH);
            assert_eq!(end(&text), Ok(text.len()));
            assert!(end(&text.replacen("0},0]", "0],0}", 1)).is_err());
        }
    }
    let text = format!("[{}]", nested(MAX_DEPTH / 2));
    assert_eq!(value_end(text.as_bytes(), 0), Err(ScanError::Depth));
}

#[test]
fn a_string_reads_the_same_wherever_a_block_ends() {
    let pieces = [
        "", r"\\", r#"\""#, r"\n", r"\\n", r"\\\\\n", r"\u00e9", "é", r"\", r"\x", r"\u00g0",
        r"\u00\n", "\u{1f}", "\"",
    ];
    for level in levels() {
        for (piece, before) in pieces
            .iter()
            .flat_map(|piece| (0..160).map(move |before| (piece, before)))
        {
            for after in ["", "\"", "n\"", &format!("{}\"", "b".repeat(70))] {
                let text = format!("\"{}{piece}{after}", "a".repeat(before));
                let end = scalar::string_end(level, text.as_bytes(), 0);
                let valid = serde_json::from_str::<String>(&text).is_ok();
                assert_eq!(end == Ok(text.len()), valid, "{level:?}: {text}");
            }
        }
    }
}
