//! The guide to writing a profile, followed as a reader would follow it.

use std::fs;

use reprise_tests::in_repo;

use crate::support::{reprise, run};

/// The prose before each fenced block, its language and its text.
fn blocks(page: &str) -> Vec<(&str, &str, &str)> {
    let pieces: Vec<_> = page.split("```").collect();
    let blocks = pieces.chunks_exact(2).map(|pair| {
        let (language, text) = pair[1].split_once('\n').unwrap();
        (pair[0], language, text)
    });
    blocks.collect()
}

#[tokio::test]
async fn the_guide_to_your_own_api_prints_what_it_shows() {
    let page = fs::read_to_string(in_repo("docs/guides/your-own-api.md")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let (mut printed, mut codes) = (None, Vec::new());
    for (prose, language, text) in blocks(&page) {
        match language {
            "sh" => {
                let arguments = text.strip_prefix("reprise ").unwrap().split_whitespace();
                let ended = run(reprise().current_dir(&folder).args(arguments)).await;
                codes.extend(ended.code);
                printed = Some(ended.out);
            }
            "text" => assert_eq!(printed.take().unwrap(), text),
            _ => {
                let name = prose.rsplit('`').nth(1).unwrap();
                fs::write(folder.path().join(name), text).unwrap();
            }
        }
    }
    assert_eq!(codes, [1, 0, 0]);
}

#[tokio::test]
async fn each_config_in_the_reference_loads() {
    for path in ["docs/profiles.md", "docs/openclaw.md"] {
        let page = fs::read_to_string(in_repo(path)).unwrap();
        let configs = blocks(&page);
        assert!(!configs.is_empty());
        for (_, _, config) in configs {
            let ended = run(reprise().env("REPRISE_CONFIG_JSON", config).arg("config")).await;
            assert_eq!(ended.code, Some(0), "{}", ended.err);
        }
    }
}
