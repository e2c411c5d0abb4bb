//! The Rust benchmarks. Name the ones to run, or none for all. Each prints Markdown.

mod chart;
mod commands;
mod delivery;
mod durable;
mod engine;
mod hook;
mod nginx;
mod overhead;
mod proxy;
mod soak;
mod support;

const BENCHMARKS: [(&str, fn()); 14] = [
    ("delivery", delivery::run),
    ("nginx", nginx::run),
    ("overhead", overhead::clients),
    ("hook", hook::run),
    ("policy", engine::first_try),
    ("scale", engine::scale),
    ("proxy", proxy::throughput),
    ("waiting", proxy::waiting),
    ("start", commands::start_up),
    ("flow", commands::flow),
    ("keys", durable::keys),
    ("batch", durable::batch),
    ("soak", soak::run),
    ("chart", chart::draw),
];

fn main() {
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let Some(unknown) =
        wanted.iter().find(|wanted| BENCHMARKS.iter().all(|(name, _)| name != wanted))
    {
        panic!("there is no benchmark {unknown}; there are {:?}", BENCHMARKS.map(|(name, _)| name));
    }
    for (name, run) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n## {name}\n");
            run();
        }
    }
}
