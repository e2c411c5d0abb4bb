//! A small blocking HTTP client over `wasi:http` 0.2.

use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, FutureIncomingResponse, IncomingResponse, Method, OutgoingBody,
    OutgoingRequest, RequestOptions, Scheme,
};
use wasip2::io::streams::StreamError;

/// The one header that a request has besides its content type.
pub type Header = (&'static str, &'static str);

/// For a request that needs none.
pub const PLAIN: Header = ("accept", "*/*");

/// Writes a line to standard output.
pub fn say(line: &str) {
    for piece in format!("{line}\n").as_bytes().chunks(4096) {
        wasip2::cli::stdout::get_stdout()
            .blocking_write_and_flush(piece)
            .expect("standard output is open");
    }
}

/// Starts a JSON POST to a plain `http` URL, and writes `json`. The body is left open.
pub fn start(
    url: &str,
    header: Header,
    json: &str,
    options: Option<RequestOptions>,
) -> (FutureIncomingResponse, OutgoingBody) {
    let (authority, path) =
        url.trim_start_matches("http://").split_once('/').expect("the URL has a path");
    let headers = [("content-type", "application/json"), header];
    let headers = Fields::from_list(&headers.map(|(name, value)| (name.into(), value.into())))
        .expect("the headers are valid");
    let request = OutgoingRequest::new(headers);
    request.set_method(&Method::Post).expect("the method is valid");
    request.set_scheme(Some(&Scheme::Http)).expect("the scheme is valid");
    request.set_authority(Some(authority)).expect("the authority is valid");
    request.set_path_with_query(Some(&format!("/{path}"))).expect("the path is valid");
    let body = request.body().expect("it has not been taken");
    let pending = outgoing_handler::handle(request, options).expect("the request is valid");
    let stream = body.write().expect("it has not been taken");
    // If the connection has failed, the response says so.
    let _ =
        json.as_bytes().chunks(4096).try_for_each(|piece| stream.blocking_write_and_flush(piece));
    drop(stream);
    (pending, body)
}

/// Waits for the response head.
pub fn wait(pending: &FutureIncomingResponse) -> Result<IncomingResponse, ErrorCode> {
    pending.subscribe().block();
    pending.get().expect("it is ready").expect("it has not been taken")
}

/// Passes each chunk of the body to `each`.
pub fn read(
    response: &IncomingResponse,
    mut each: impl FnMut(&[u8]),
) -> Result<(), Option<ErrorCode>> {
    let body = response.consume().expect("it has not been taken");
    let stream = body.stream().expect("it has not been taken");
    loop {
        match stream.blocking_read(64 << 10) {
            Ok(chunk) => each(&chunk),
            Err(StreamError::Closed) => return Ok(()),
            Err(StreamError::LastOperationFailed(error)) => {
                return Err(wasip2::http::types::http_error_code(&error));
            }
        }
    }
}

/// Posts `json`, and returns the status.
pub fn post(url: &str, header: Header, json: &str) -> Result<u16, ErrorCode> {
    let (pending, body) = start(url, header, json, None);
    let _ = OutgoingBody::finish(body, None);
    let response = wait(&pending)?;
    let _ = read(&response, |_| {});
    Ok(response.status())
}
