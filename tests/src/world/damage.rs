//! Faults in the body of a success.

use rand::RngExt;
use rand_pcg::Pcg64;
use reprise_cli::case::{self, Chunk, Reply};

use super::Fault;

const OVERLOADED: &str = "event: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\",\"message\":\"Overloaded\"}}\n\n";

/// `reply`, which goes wrong at a random place before its end if the fault can strike it.
pub fn apply(fault: Fault, mut reply: Reply, rng: &mut Pcg64) -> Reply {
    let is_stream = !reply.chunks.is_empty();
    let ending = match fault {
        _ if reply.status != Some(200) => return reply,
        Fault::BodyReset => Some(case::Fault::Reset),
        Fault::BodyStall => Some(case::Fault::Stall),
        _ if is_stream => None,
        _ => return reply,
    };
    let chunk = |body: &str| Chunk { after_ms: 0, body: body.into() };
    if let Some(json) = reply.json.take() {
        let json = json.get();
        reply.chunks = vec![chunk(&json[..json.floor_char_boundary(json.len() / 2)])];
        let content_type = serde_json::value::to_raw_value("application/json");
        reply.headers.0.push(("content-type".into(), content_type.expect("text can be written")));
    } else if is_stream {
        reply.chunks.truncate(rng.random_range(1..reply.chunks.len()));
        reply.chunks.extend((fault == Fault::StreamError).then(|| chunk(OVERLOADED)));
    }
    Reply { fault: ending, ..reply }
}
