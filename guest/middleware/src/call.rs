//! One call: doing what the policy says, until it says that the call is over.

use http::header::CONTENT_LENGTH;
use http::{Method, Request, Response};
use reprise_bodies::{Body, Incoming, Outgoing, Rest, header_lines, header_map, worded};
use reprise_policy::{Attempt, Conclusion, Failure, Flow, Outcome, Part, Step};
use wasip3::http::client;
use wasip3::http::types::{ErrorCode, RequestOptions};
use wasip3::http_compat::{
    RequestOptionsExtension, http_from_wasi_response, http_into_wasi_request,
};

use crate::engine::{Entered, until, within};
use crate::{failure, log};

pub async fn run(request: Request<Body>) -> Result<Response<Body>, ErrorCode> {
    let mut outgoing = Outgoing::new(request);
    let call = Entered::new(
        outgoing.head.method.as_str(),
        &outgoing.url(),
        &header_lines(&outgoing.head.headers),
    )?;
    let arrive = |Outgoing { held, is_complete, .. }: &Outgoing| {
        call.report(|engine, id, _| engine.arrive(id, &held.glimpse(), held.size(), *is_complete))
    };
    arrive(&outgoing)?;
    let mut last = Err(ErrorCode::InternalError(None));
    loop {
        let (step, woken) = call.next()?;
        match step {
            Step::Collect(how) => {
                let collected =
                    until(how.until, outgoing.collect(how.max_bytes)).await.unwrap_or(Ok(()));
                collected.map_err(|error| {
                    error.downcast().map_or(ErrorCode::InternalError(None), |code| *code)
                })?;
                arrive(&outgoing)?;
            }
            Step::Read(max_bytes) => {
                let parts = outgoing.held.parts(max_bytes).into_iter();
                let parts: Vec<_> = parts
                    .map(|part| Part { offset: part.offset, size: part.size, text: part.text })
                    .collect();
                call.report(|engine, id, _| engine.supply(id, &parts))?;
            }
            Step::Wait(time) => {
                log::flush().await;
                match time {
                    Some(time) => _ = until(time, woken).await,
                    None => _ = woken.await,
                }
            }
            Step::Send(attempt) => {
                drop(last);
                let result = send(&mut outgoing, attempt).await;
                call.report(|engine, id, now| match &result {
                    Ok(response) => engine.observe(
                        id,
                        now,
                        response.status().as_u16(),
                        &header_lines(response.headers()),
                    ),
                    Err(code) => engine.fail(id, failure::name(code)),
                })?;
                last = result.map(Incoming::new);
            }
            Step::Inspect(how) => {
                let Ok(incoming) = &mut last else { continue };
                let (text, rest) = until(how.until, incoming.inspect(how.max_bytes))
                    .await
                    .unwrap_or((String::new(), Rest::Cut));
                let flow = match rest {
                    Rest::Open => Flow::Open,
                    Rest::Ended => Flow::Ended,
                    Rest::Broken => Flow::Broken,
                    Rest::Cut => Flow::Cut,
                };
                call.report(|engine, id, _| engine.inspect(id, &text, flow))?;
            }
            Step::Done(end) => return answer(end, last.map(Incoming::into_response)),
        }
    }
}

async fn send(outgoing: &mut Outgoing, attempt: Attempt) -> Result<Response<Body>, ErrorCode> {
    let splices = attempt.splices.into_iter().map(|splice| (splice.start..splice.end, splice.text));
    outgoing
        .edit(attempt.query, &attempt.drop_headers, splices)
        .map_err(|_| ErrorCode::HttpRequestUriInvalid)?;
    let mut request = outgoing.request();
    // Without it the host would send chunks, which not every server takes.
    if outgoing.is_complete
        && (outgoing.held.size() > 0 || ![Method::GET, Method::HEAD].contains(request.method()))
    {
        request.headers_mut().insert(CONTENT_LENGTH, outgoing.held.size().into());
    }

    // Only the host can say that no connection was made, so its patience must run out before ours.
    let own = request.extensions_mut().remove::<RequestOptionsExtension>();
    let options = own.map_or_else(RequestOptions::new, |RequestOptionsExtension(options)| options);
    let most = u64::from(attempt.timeout_ms) * 900_000;
    let _ = options
        .set_connect_timeout(Some(options.get_connect_timeout().map_or(most, |own| own.min(most))));
    request.extensions_mut().insert(RequestOptionsExtension(options));

    let sending = client::send(
        http_into_wasi_request(request).map_err(|_| ErrorCode::HttpRequestUriInvalid)?,
    );
    let response = within(attempt.timeout_ms.into(), sending)
        .await
        .ok_or(ErrorCode::ConnectionReadTimeout)??;
    Ok(http_from_wasi_response(response)?.map(Body::new))
}

fn answer(
    end: Conclusion,
    last: Result<Response<Body>, ErrorCode>,
) -> Result<Response<Body>, ErrorCode> {
    let mut response = match (end.reply, last) {
        (Some(reply), _) => worded(reply.status, reply.body),
        (None, Ok(response)) => response,
        // An earlier attempt may have arrived, which the last one's code would hide.
        (None, Err(code))
            if end.outcome == Outcome::Unknown
                && !matches!(failure::name(&code), Failure::Reset | Failure::Timeout) =>
        {
            return Err(ErrorCode::InternalError(Some(format!(
                "reprise: outcome unknown: {}",
                end.reason.name()
            ))));
        }
        (None, Err(code)) => return Err(code),
    };
    response.headers_mut().extend(header_map(&end.headers));
    Ok(response)
}
