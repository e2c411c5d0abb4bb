//! Telegram's plain-text fallback.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_policy::Reason;
use serde_json::{Value, json};

use crate::driver::{Answer, Played, TELEGRAM, engine, play, status};

fn refuse_once(body: &str) -> Played {
    let refusal = Answer::Response(
        400,
        String::new(),
        r#"{"description":"Bad Request: can't parse entities: x"}"#.into(),
    );
    play(
        &mut engine(1, &[]),
        ["POST", &format!("{TELEGRAM}sendMessage"), ""],
        body,
        &[refusal, status(200)],
    )
}

fn plain(mode: &str, text: &str) -> String {
    let played = refuse_once(&json!({ "parse_mode": mode, "text": text }).to_string());
    serde_json::from_str::<Value>(&played.sent[1].body).unwrap()["text"].as_str().unwrap().into()
}

#[test]
fn markup_goes_and_whatever_may_be_content_stays() {
    let cases = [
        ("HTML", "<B>a</b> <span class=\"tg-spoiler\">b</span> <blockquote expandable>c", "a b c"),
        (
            "HTML",
            "1 < 2, Vec<String>, a <b and c> d, <br>",
            "1 < 2, Vec<String>, a <b and c> d, <br>",
        ),
        (
            "HTML",
            "&lt;b&gt; &amp;amp; &quot &#65;&#x42; &nbsp; &#xD800; ?a=1&lt=2",
            "<b> &amp; \" AB &nbsp; &#xD800; ?a=1&lt=2",
        ),
        (
            "HTML",
            "<a href='https://e.com/?a=1&amp;b=>'>doc</a> <a href=https://e.com>https://e.com</a>",
            "doc (https://e.com/?a=1&b=>) https://e.com",
        ),
        ("HTML", "<b></b>", "<b></b>"),
        (
            "Markdown",
            "*bold* _it_ **strong** snake_case_name __init__ 2 * 3 * 4",
            "bold it strong snake_case_name __init__ 2 * 3 * 4",
        ),
        (
            "Markdown",
            "*.txt and src/*/lib, *args, **kwargs, table[i](x), a\\_b C:\\dir",
            "*.txt and src/*/lib, *args, **kwargs, table[i](x), a_b C:\\dir",
        ),
        ("Markdown", "```rust\nlet _a_ = *b*;\n``` `c_` ``` open", "let _a_ = *b*; c_ ``` open"),
        (
            "MarkdownV2",
            "__u__ ~s~ ||x|| *a _b_* 1\\.5 a || b ~/x 这是*粗体*字",
            "u s x a b 1.5 a || b ~/x 这是粗体字",
        ),
        (
            "MarkdownV2",
            "[*t*](https://e.com/a\\)b) ![👍](tg://emoji?id=1) `a\\`b\\n`",
            "t (https://e.com/a)b) 👍 a`b\\n",
        ),
        ("MarkdownV2", ">quote\n>5 items\n**>more\n>end||", "quote\n>5 items\nmore\nend"),
    ];
    for (mode, text, expected) in cases {
        assert_eq!(plain(mode, text), expected, "{mode}");
    }
}

#[test]
fn code_that_looks_like_markup_is_left_as_it_is() {
    let cases = [
        ("Markdown", "SELECT COUNT(*), COUNT(*) FROM t"),
        ("MarkdownV2", "*args, COUNT(*)"),
        ("MarkdownV2", "(a+b)*(c+d)*(e+f)"),
        ("MarkdownV2", "rm *.o,*.a"),
        ("MarkdownV2", "^(.*)-(.*)$"),
        ("MarkdownV2", "cors: \"*\", allow: \"*\""),
        ("MarkdownV2", "*note\n\nsee footnote*"),
        ("MarkdownV2", "https://x.com/a?_ga=1&b_=2"),
        ("MarkdownV2", "edit __init__.py, or __init__(self)"),
        ("MarkdownV2", "handlers[name](req.body)"),
        ("HTML", "fn map<U>(x: Vec<U>) -> Box<S>, Vec::<Span>"),
    ];
    for (mode, text) in cases {
        assert_eq!(plain(mode, text), text, "{mode}");
    }
    assert_eq!(plain("HTML", "<b>List<B></b>, very<I>so</I>"), "List<B>, veryso");
    assert_eq!(
        plain("MarkdownV2", "(*a*), *see https://x.com* *\"b\"*"),
        "(a), see https://x.com \"b\""
    );
}

#[test]
fn everything_else_keeps_its_bytes() {
    let cases = [
        (
            r#" { "parse_mode" : "HTML", "id":9007199254740993, "text":"<b>a", "x":[1.50,"\u00e9"] } "#,
            r#" { "id":9007199254740993, "text":"a", "x":[1.50,"\u00e9"] } "#,
        ),
        (
            r#"{"text":"<b>a","entities":[],"parse_mode":"HTML","reply_markup":{"text":"<b>"}}"#,
            r#"{"text":"a","reply_markup":{"text":"<b>"}}"#,
        ),
        ("{\"text\":\"<b>raw\nbreak\",\"parse_mode\":\"HTML\"}", r#"{"text":"raw\nbreak"}"#),
        (
            r#"{"results":[{"title":"<b>","input_message_content":{"message_text":"<b>a","parse_mode":"HTML"}}]}"#,
            r#"{"results":[{"title":"<b>","input_message_content":{"message_text":"a"}}]}"#,
        ),
        (
            r#"{"checklist":"{\"title\":\"<b>t\",\"parse_mode\":\"HTML\",\"tasks\":[{\"parse_mode\":\"HTML\",\"text\":\"<i>a\"}]}"}"#,
            r#"{"checklist":"{\"title\":\"t\",\"tasks\":[{\"text\":\"a\"}]}"}"#,
        ),
        (
            r#"{"checklist":{"tasks":[{"text":"<i>a","text_entities":[],"parse_mode":"HTML"}]}}"#,
            r#"{"checklist":{"tasks":[{"text":"a"}]}}"#,
        ),
        ("parse_mode=HTML&x=%41+b&text=%3Cb%3Ea+%26&parse_mode=Markdown", "x=%41+b&text=a+%26"),
    ];
    for (body, expected) in cases {
        assert_eq!(refuse_once(body).sent[1].body, expected);
    }
}

#[test]
fn the_event_says_when_link_targets_were_left_out() {
    for (padding, reason) in [(4_000, Reason::Markup), (4_090, Reason::MarkupLinksDropped)] {
        let text = format!("{}<a href=\"https://e.com\">doc</a>", "x".repeat(padding));
        assert_eq!(
            refuse_once(&json!({ "parse_mode": "HTML", "text": text }).to_string()).events[0]
                .reason,
            reason
        );
    }
}

#[test]
fn no_content_is_lost_among_broken_markup() {
    let content = [
        "word",
        "snake_case",
        "1 < 2",
        "Vec<String>",
        "3 * 4",
        "привет",
        "👍",
        "R&D",
        "a|b",
        "C:\\dir",
        "x[0]",
    ];
    let html = [
        "<b>",
        "</b>",
        "</i>",
        "<code>",
        "<",
        ">",
        "&",
        "<a href=\"https://e.com/1\">",
        "</a>",
        "<pre",
        "\n",
    ];
    let markdown =
        ["*", "**", "_", "__", "~", "||", "`", "```", "[", "](https://e.com/1)", "\\", ">", "\n"];
    let mut rng = Pcg64::seed_from_u64(4);
    for round in 0..6_000 {
        let (mode, markup) =
            [("HTML", &html[..]), ("Markdown", &markdown), ("MarkdownV2", &markdown)][round % 3];
        let words: Vec<_> =
            (0..rng.random_range(1..12)).map(|_| *content.choose(&mut rng).unwrap()).collect();
        let mut noise = || {
            (0..rng.random_range(0..3))
                .map(|_| *markup.choose(&mut rng).unwrap())
                .collect::<String>()
        };
        let text: String =
            words.iter().map(|word| format!("{} {word} {}", noise(), noise())).collect();
        let plain = plain(mode, &text);
        let mut rest = plain.as_str();
        for word in words {
            rest = rest
                .split_once(word)
                .unwrap_or_else(|| panic!("{mode} lost {word}: {text:?} became {plain:?}"))
                .1;
        }
        assert_eq!(
            plain.matches("https://e.com/1").count(),
            text.matches("https://e.com/1").count(),
            "{text:?} became {plain:?}"
        );
    }
}
