//! Draws `docs/delivery.svg` from the scores that the scenario benchmarks have left.

use std::collections::BTreeMap;
use std::fmt::Write;

use reprise_tests::score::{RECORD, Score};
use reprise_tests::{in_repo, scenario};
use serde::Deserialize;

const OURS: &str = "#1a7f5a";
const THEIRS: &str = "#8c959f";

#[derive(Deserialize)]
struct Record {
    scenario: String,
    client: String,
    score: Score,
}

/// The share of calls that arrived exactly once, and in order.
fn share(score: &Score) -> f64 {
    score.delivered.saturating_sub(score.twice + score.out_of_order) as f64 / score.calls as f64
}

pub fn draw() {
    let text =
        std::fs::read_to_string(in_repo(RECORD)).expect("the delivery benchmark has been run");
    let records = text.lines().map(|line| serde_json::from_str::<Record>(line).unwrap());
    let latest: BTreeMap<_, _> =
        records.map(|record| ((record.scenario, record.client), record.score)).collect();

    let (mut shapes, mut y) = (String::new(), 48);
    for scenario in scenario::all(1)
        .iter()
        .filter(|scenario| scenario.headline && scenario.target.refused.is_none())
    {
        let scores = || {
            latest
                .iter()
                .filter(|((name, _), _)| *name == scenario.name)
                .map(|((_, client), score)| (client.as_str(), score))
        };
        let peers = scores().filter(|(client, _)| !client.starts_with("reprise"));
        let best = peers
            .max_by(|a, b| share(a.1).total_cmp(&share(b.1)).then(b.1.requests.cmp(&a.1.requests)));
        write!(
            shapes,
            r#"<text x="12" y="{}" font-weight="bold">{}</text>"#,
            y + 20,
            scenario.name
        )
        .unwrap();
        for (client, score) in scores().filter(|&(client, _)| client == "reprise").chain(best) {
            let (width, colour) =
                (share(score) * 220.0, if client == "reprise" { OURS } else { THEIRS });
            writeln!(
                shapes,
                r#"<rect x="170" y="{y}" width="{width:.0}" height="14" fill="{colour}"/>"#
            )
            .unwrap();
            writeln!(shapes, r#"<text x="400" y="{}">{client}: {}</text>"#, y + 11, score.summary)
                .unwrap();
            y += 17;
        }
        y += 10;
    }
    let svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="900" height="{y}" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="26" font-size="15" font-weight="bold">Calls delivered exactly once and in order: reprise, and the best peer in each scenario</text>
{shapes}</svg>
"##
    );
    std::fs::write(in_repo("docs/delivery.svg"), svg).unwrap();
    println!("Wrote docs/delivery.svg.");
}
