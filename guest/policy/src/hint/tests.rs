use super::*;

/// Fri, 01 Jan 2027 00:00:00 GMT.
const NOW: Millis = 1_798_761_600_000.0;

#[test]
fn headers_give_the_wait_that_the_server_meant() {
    let cases = [
        ("retry-after: 2", Some(2_000.0)),
        ("Retry-After: 1.1", Some(1_100.0)),
        ("retry-after: 0.0001", Some(1.0)),
        ("retry-after: 2, 5", Some(5_000.0)),
        ("retry-after: 5\nretry-after: 2", Some(5_000.0)),
        ("retry-after: 120,120", Some(120_000.0)),
        ("retry-after: 1,200", Some(1_200_000.0)),
        ("retry-after: \"7\"", Some(7_000.0)),
        ("retry-after-ms: 20.5\nretry-after: 9", Some(21.0)),
        ("retry-after-ms: soon\nretry-after: 9", Some(9_000.0)),
        ("retry-after: 1m0s", Some(60_000.0)),
        ("retry-after: 1h30m", Some(5_400_000.0)),
        ("retry-after: 250ms", Some(250.0)),
        ("retry-after: 30 seconds", Some(30_000.0)),
        ("retry-after: PT1M30S", Some(90_000.0)),
        ("retry-after: 1m30", None),
        ("retry-after: 5 parsecs", None),
        ("retry-after: Fri, 01 Jan 2027 00:01:00 GMT", Some(60_000.0)),
        ("retry-after: Friday, 01-Jan-27 00:01:00 GMT", Some(60_000.0)),
        ("retry-after: Fri Jan  1 00:01:00 2027", Some(60_000.0)),
        ("retry-after: 2027-01-01T01:01:00+01:00", Some(60_000.0)),
        ("retry-after: Thu, 31 Dec 2026 23:00:00 GMT", None),
        ("retry-after: 1798761625", Some(25_000.0)),
        ("retry-after: 1798761625.5", Some(25_500.0)),
        ("retry-after: 1798761625000", Some(25_000.0)),
        ("retry-after-ms: 1798761625000", Some(25_000.0)),
        ("retry-after: 1798761590", None),
        ("retry-after: 31536000", Some(31_536_000_000.0)),
        ("retry-after: 1000000000", Some(1e12)),
        ("retry-after: 1e999", Some(LONGEST)),
        ("retry-after: 0", None),
        ("retry-after: -3", None),
        ("retry-after: NaN", None),
        ("retry-after: inf", None),
        ("retry-after:", None),
    ];
    for (headers, wait) in cases {
        let hint = Hint::from_headers(&Headers::parse(headers), NOW);
        assert_eq!(hint.map(|hint| hint.wait), wait, "{headers}");
    }
}

#[test]
fn prose_is_read_whole_or_not_at_all() {
    let cases = [
        ("Please try again in 120ms. Visit the docs", Some(0.12)),
        ("Please try again in 6.5s.", Some(6.5)),
        ("Please try again in 7m12s", Some(432.0)),
        ("Please try again in 2m59.56s. Need more tokens?", Some(179.56)),
        ("Please retry in 45.5s", Some(45.5)),
        ("Try again in 2 minutes", Some(120.0)),
        ("Try again in 1 hr, 2 minutes and 30 seconds", Some(3_750.0)),
        ("Try again in 4 days 2 hours 46 minutes.", Some(355_560.0)),
        ("Try again in 2s, 5 of 5 used", Some(2.0)),
        ("Try again in 1 week", Some(604_800.0)),
        ("Try again in 2 months", Some(62.0 * 86_400.0)),
        ("Try again in 1,200 seconds", Some(1_200.0)),
        ("Try again in 1,200,000.5 ms", Some(1_200.001)),
        ("Try again in 2-3 minutes", Some(180.0)),
        ("Try again in 5 to 10 seconds", Some(10.0)),
        ("Try again in about an hour", Some(3_600.0)),
        ("Try again in ~20 min", Some(1_200.0)),
        ("please try again after 1 seconds", Some(1.0)),
        ("Please wait 20 seconds before retrying.", Some(20.0)),
        ("Please wait for two minutes", Some(120.0)),
        ("Expected available in 56 seconds.", Some(56.0)),
        ("Too Many Requests: retry after 7", Some(7.0)),
        ("message \"Too Many Requests: retry after 8\"", Some(8.0)),
        ("FLOOD_WAIT_17", Some(17.0)),
        ("Please retry after 7. Thanks", Some(7.0)),
        ("Retry-After: 9", Some(9.0)),
        ("Your quota will reset after 3h5m10s.", Some(11_110.0)),
        ("Retry in 5s. The quota resets in 1 minute.", Some(60.0)),
        ("The limit resets at 2027-01-01T00:10:00Z.", Some(600.0)),
        ("Limit resets at: 2027-01-01 00:10:00 UTC", Some(600.0)),
        ("It will reset at 2027-01-01 08:10:00 +0800", Some(600.0)),
        ("It resets on 2027-01-02 at 00:00 UTC.", Some(86_400.0)),
        ("Try again at Fri, 01 Jan 2027 00:01:00 GMT.", Some(60.0)),
        ("It resets at 1798761660.", Some(60.0)),
        ("It will reset at 2027-01-01 08:10:00", None),
        ("Please try again in a while", None),
        ("Please try again in a few minutes", None),
        ("Try again in 1,5 seconds", None),
        ("Try again in 1 200 seconds", None),
        ("Try again in 1:30", None),
        ("Try again in 1e3 seconds", None),
        ("Try again in 3 Stunden", None),
        ("Try again in 3 小时", None),
        ("Try again in 2 business days", None),
        ("Try again in 1 hour 5 jiffies", None),
        ("Try again in an hour and a half", None),
        ("Try again in 1 and a half hours", None),
        ("Try again in -5 seconds", None),
        ("Try again at 5", None),
        ("Will not retry after 3 attempts", None),
        ("You did it again 5 times", None),
    ];
    for (message, seconds) in cases {
        let wait = Hint::from_message(message, NOW).map(|hint| hint.wait);
        assert_eq!(wait, seconds.map(|seconds: f64| (seconds * SECOND).round()), "{message}");
    }
}

#[test]
fn the_longest_wait_wins_unless_it_was_only_rounded_up() {
    use DelaySource::{Body, Message, RetryAfter, RetryAfterMs};
    let cases: [(&[(Millis, DelaySource)], _); 8] = [
        (&[(500.0, Body), (50_000.0, RetryAfter)], (50_000.0, RetryAfter)),
        (&[(1_163_097.0, Body), (1_000.0, RetryAfter)], (1_163_097.0, Body)),
        (&[(64_570.0, Body), (65_000.0, RetryAfter)], (64_570.0, Body)),
        (&[(63_990.0, Body), (65_000.0, RetryAfter)], (65_000.0, RetryAfter)),
        (&[(3_000.0, Body), (3_930.0, Message)], (3_930.0, Message)),
        (&[(3_000.0, Body), (4_000.0, RetryAfter)], (4_000.0, RetryAfter)),
        (&[(2_000.0, RetryAfterMs), (1_500.0, Message)], (2_000.0, RetryAfterMs)),
        (&[(7_000.0, Body), (7_000.0, RetryAfter), (7_000.0, Message)], (7_000.0, Body)),
    ];
    for (stated, (wait, source)) in cases {
        let hints: Vec<_> = stated.iter().map(|&(wait, source)| Hint { wait, source }).collect();
        assert_eq!(Hint::longest(&hints), Some(Hint { wait, source }), "{stated:?}");
    }
}

#[test]
fn an_instant_yields_to_a_duration_only_within_the_lag_of_date() {
    for (reset, retry_after, wait) in [
        ("12:01:01", "60", 60e3),
        ("12:01:02", "60", 60e3),
        ("12:01:03", "60", 63e3),
        ("12:00:30", "60", 60e3),
        ("12:01:01", "", 61e3),
        ("12:00:01", "", 1e3),
    ] {
        let text = format!("date: Mon, 04 Jan 2027 12:00:00 GMT\nretry-after: {retry_after}");
        let (headers, message) =
            (Headers::parse(&text), format!("Limit resets at: 2027-01-04 {reset} UTC"));
        let hint = Hint::by_server_clock(&headers, 0.0, |now| {
            let hints = [Hint::from_headers(&headers, now), Hint::from_message(&message, now)];
            Hint::longest(&hints.into_iter().flatten().collect::<Vec<_>>())
        });
        assert_eq!(hint.map(|hint| hint.wait), Some(wait), "{reset} {retry_after}");
    }
}
