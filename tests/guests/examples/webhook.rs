//! A webhook bot that knows nothing of retries. It posts each request's body to Telegram at `$BASE`.
//!
//! The path says how: `/wait` answers with the status that it got, `/later` answers first, `/trap`
//! traps, and `/spin` computes for ever.

use reprise_guests::{PLAIN, post, say};
use wasip2::http::types::{
    Fields, IncomingRequest, OutgoingBody, OutgoingResponse, ResponseOutparam,
};

struct Webhook;
wasip2::http::proxy::export!(Webhook);

impl wasip2::exports::http::incoming_handler::Guest for Webhook {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        let update = text_of(&request);
        let reply = || {
            let variables = wasip2::cli::environment::get_environment();
            let (_, base) = variables.iter().find(|(name, _)| name == "BASE").expect("it is set");
            let status = post(&format!("{base}/bot123:FAKESECRET/sendMessage"), PLAIN, &update);
            say(&format!("got {status:?}"));
            status.unwrap_or(502)
        };
        match request.path_with_query().as_deref() {
            Some("/wait") => answer(out, reply()),
            Some("/later") => {
                answer(out, 202);
                reply();
            }
            Some("/trap") => panic!("it was asked to"),
            Some("/spin") => loop {
                std::hint::spin_loop();
            },
            _ => answer(out, 404),
        }
    }
}

fn text_of(request: &IncomingRequest) -> String {
    let body = request.consume().expect("it has not been taken");
    let stream = body.stream().expect("it has not been taken");
    let chunks = std::iter::from_fn(|| stream.blocking_read(64 << 10).ok());
    String::from_utf8(chunks.flatten().collect()).expect("the update is text")
}

fn answer(out: ResponseOutparam, status: u16) {
    let response = OutgoingResponse::new(Fields::new());
    response.set_status_code(status).expect("the status is valid");
    let body = response.body().expect("it has not been taken");
    ResponseOutparam::set(out, Ok(response));
    let _ = OutgoingBody::finish(body, None);
}
