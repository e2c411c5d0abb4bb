//! Attempts through the imported `wasi:http` client, and the response for the app.

use http::header::CONTENT_LENGTH;
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use reprise_driver::{Body, BoxError, Error, Sent, Transport};
use reprise_policy::{Failure, Millis, Outcome, Reason};
use wasip3::http::types::{self, ErrorCode, RequestOptions};
use wasip3::http_compat::{
    BodyWriter, RequestOptionsExtension, http_from_wasi_response, http_into_wasi_request,
};

use crate::failure;

#[derive(Clone)]
pub struct Imported;

impl Transport for Imported {
    async fn send(&mut self, request: Request<Body>, timeout: Millis) -> Sent {
        send(request, timeout).await.map_err(|code| (failure::name(&code), code.into()))
    }
}

async fn send(mut request: Request<Body>, timeout: Millis) -> Result<Response<Body>, ErrorCode> {
    // Without it the host would send chunks, which not every server takes.
    if let Some(size) = request.body().held_size()
        && (size > 0 || ![Method::GET, Method::HEAD].contains(request.method()))
    {
        request.headers_mut().insert(CONTENT_LENGTH, size.into());
    }

    // Only the host can say that no connection was made, so its patience must run out before ours.
    let own = request.extensions_mut().remove::<RequestOptionsExtension>();
    let options = own.map_or_else(RequestOptions::new, |RequestOptionsExtension(options)| options);
    let most = (timeout * 0.9e6) as u64;
    let _ = options
        .set_connect_timeout(Some(options.get_connect_timeout().map_or(most, |own| own.min(most))));
    request.extensions_mut().insert(RequestOptionsExtension(options));

    let request = http_into_wasi_request(request).map_err(|_| ErrorCode::HttpRequestUriInvalid)?;
    Ok(http_from_wasi_response(wasip3::http::client::send(request).await?)?.map(Body::new))
}

/// What the app gets. wasip3's own conversion reports a body's error before it closes the
/// stream, and a reader that waits for the close first would hang.
pub fn answer(result: Result<Response<Body>, Error>) -> Result<types::Response, ErrorCode> {
    let (head, mut body) = result.map_err(call_code)?.into_parts();
    let headers = head.headers.try_into().map_err(|_| ErrorCode::HttpProtocolError)?;
    let (mut writer, contents, ending) = BodyWriter::new();
    let (response, _) = types::Response::new(headers, Some(contents), ending);
    let _ = response.set_status_code(head.status.as_u16());
    wit_bindgen::spawn_local(async move {
        let ended = loop {
            match body.frame().await {
                Some(Ok(frame)) => {
                    if writer.send_frame(frame).await.is_err() {
                        return;
                    }
                }
                Some(Err(error)) => break Err(body_code(error)),
                None => break Ok(()),
            }
        };
        let BodyWriter { stream_writer, result_writer, trailers } = writer;
        drop(stream_writer);
        let trailers = Some(trailers).filter(|trailers| !trailers.is_empty());
        let _ = result_writer.write(ended.map(|()| trailers?.try_into().ok())).await;
    });
    Ok(response)
}

/// The last attempt's code, unless that would hide that an earlier one may have arrived.
fn call_code(error: Error) -> ErrorCode {
    let code = cause_code(&error);
    let shows_doubt =
        |code: &ErrorCode| matches!(failure::name(code), Failure::Reset | Failure::Timeout);
    code.filter(|code| error.outcome() != Outcome::Unknown || shows_doubt(code))
        .unwrap_or_else(|| ErrorCode::InternalError(Some(format!("reprise: {error}"))))
}

fn body_code(error: BoxError) -> ErrorCode {
    cause_code(&*error).unwrap_or(match Error::find(&*error).map(Error::reason) {
        Some(Reason::Stalled) => ErrorCode::ConnectionReadTimeout,
        _ => ErrorCode::HttpResponseIncomplete,
    })
}

fn cause_code(error: &(dyn std::error::Error + 'static)) -> Option<ErrorCode> {
    reprise_driver::causes(error).find_map(|cause| {
        let own = cause.downcast_ref::<reprise_driver::TransportError>();
        match own.map(|own| own.failure()) {
            Some(Failure::Timeout) => Some(ErrorCode::ConnectionReadTimeout),
            Some(Failure::InvalidRequest) => Some(ErrorCode::HttpRequestUriInvalid),
            _ => cause.downcast_ref().cloned(),
        }
    })
}
