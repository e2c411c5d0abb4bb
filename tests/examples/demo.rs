//! Runs an ordinary WASI bot against flaky fake providers twice: bare, then under the policy.

use anyhow::Result;
use reprise_cli::report::event_line;
use reprise_cli::run::App;
use reprise_host::{Client, Policy, WasiHooks};
use reprise_tests::in_repo;
use reprise_tests::socket::Server;
use reprise_tests::world::World;
use serde_json::{Value, json};
use wasmtime_wasi::WasiCtx;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let bot = App::load(&in_repo("tests/guests/dist/bot.wasm"))?;

    println!("A bot that knows nothing of retries makes seven calls through wasi:http.\n\nBare:");
    let bare = run(&bot, None).await?;

    println!("\nThe same bot, the same faults, under reprise:");
    let policy = Policy::builder()
        .variables([])
        .on_event(|event| println!("  {}", event_line(event)))
        .build()?;
    let helped = run(&bot, Some(&policy)).await?;

    println!(
        "\nWhat the providers really delivered:\n\n  {:<28}under reprise\n  {}",
        "bare",
        "-".repeat(52)
    );
    for text in &helped {
        println!("  {:<28}{text}", if bare.contains(text) { text } else { "(lost)" });
    }
    println!("  {}\n  {:<28}{} of 7", "-".repeat(52), format!("{} of 7", bare.len()), helped.len());
    Ok(())
}

/// The texts that were delivered.
async fn run(bot: &App, policy: Option<&Policy>) -> Result<Vec<String>> {
    let world = World::new(serde_json::from_value(bad_day())?);
    let server = Server::world(&world);
    let wasi = WasiCtx::builder().inherit_stdout().args(&["bot", &server.url]).build();
    bot.run(wasi, WasiHooks::new(policy, Client::new())).await??;
    Ok(world.ledger().delivered.into_iter().map(|delivery| delivery.text).collect())
}

/// Each fault strikes the first request that carries its text.
fn bad_day() -> Value {
    let throttled =
        json!({ "error": { "type": "rate_limit_error", "message": "Please try again in 700ms." } });
    let flooded = json!({ "ok": false, "error_code": 429, "parameters": { "retry_after": 1 } });
    json!({
        "latencyMs": 20,
        "faults": { "once": {
            "Good morning": "unavailable",
            "Deploy started": "reset-after",
            "Deploy finished": "bad-gateway-before",
            "Good night": "reset-after",
        } },
        "refusals": [
            { "model": "small", "times": 1, "status": 429, "json": throttled },
            { "model": "2", "times": 1, "status": 429, "json": flooded },
        ],
    })
}
