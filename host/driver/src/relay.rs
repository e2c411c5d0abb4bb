//! A response that the caller has, while the policy still watches its body.

use futures_util::FutureExt;
use futures_util::future::{AbortHandle, Abortable};
use http::Response;
use http::header::CONTENT_LENGTH;
use http_body::Body as _;
use reprise_policy::{Conclusion, Millis, Outcome, Step};

use crate::call::Entered;
use crate::incoming::{Answer, Incoming};
use crate::pipe::{Writer, pipe};
use crate::timeout::until;
use crate::{Body, Error, Host, Trapped};

/// A caller that is far behind and reads nothing for this long gives up its place in flight.
/// It can still read the rest, which nobody watches.
const ABANDONED_AFTER: Millis = 60_000.0;

/// Gives the caller the response, and watches the rest of its body in a task.
pub fn deliver<H: Host>(call: Entered<H>, mut incoming: Incoming) -> Response<Body> {
    let step = call.next();
    let is_judged_by_text = match &step {
        Ok(Step::Inspect(how)) => how.max_bytes > 0,
        Ok(Step::Done(end)) => end.outcome != Outcome::Ok,
        _ => false,
    };

    let (writing, registration) = AbortHandle::new_pair();
    let (writer, mut reader) = pipe(writing);
    let (mut head, body) = std::mem::take(&mut incoming.response).into_parts();
    if is_judged_by_text {
        // A reader that counts bytes would take the last one for a clean end.
        head.headers.remove(CONTENT_LENGTH);
    } else {
        let read = incoming.frames.iter().filter_map(|frame| frame.data_ref());
        let read: u64 = read.map(|data| data.len() as u64).sum();
        reader.remaining = body.size_hint().exact().map(|rest| read + rest);
    }
    incoming.keep_reading(&head, body);

    let mut task = Box::pin(relay(call, step, incoming, writer));
    // A short body has usually come with its head, and needs no task.
    if (&mut task).now_or_never().is_none() {
        H::spawn(Abortable::new(task, registration).map(drop));
    }
    Response::from_parts(head, Body::new(reader))
}

async fn relay<H: Host>(
    mut call: Entered<H>,
    step: Result<Step, Trapped>,
    mut incoming: Incoming,
    writer: Writer,
) {
    let watched = async { watch(&call, step?, &mut incoming, &writer).await }.await;
    let error = match watched {
        Ok(Watched::Done(mut end)) => {
            call.conclude(&mut end).await;
            // A break after a stream's last event has cost the caller nothing.
            let cause = incoming.take_error().unwrap_or_else(|| "the response is not whole".into());
            (end.outcome != Outcome::Ok).then(|| Error::new(*end, cause).into())
        }
        Ok(Watched::Succeeded) => {
            call.is_live = false;
            incoming.take_error().and(None)
        }
        Ok(Watched::Abandoned) => None,
        Err(trapped) => {
            call.host.log_error(&trapped.to_string());
            None
        }
    };
    drop(call);
    writer.finish(incoming.into_response(error).into_body());
}

enum Watched {
    Done(Box<Conclusion>),
    /// A first-try success, which the engine has forgotten already.
    Succeeded,
    Abandoned,
}

/// Passes chunks on until the policy ends the call, or the caller is found to have left.
async fn watch<H: Host>(
    call: &Entered<H>,
    mut step: Step,
    incoming: &mut Incoming,
    writer: &Writer,
) -> Result<Watched, Trapped> {
    let host = &call.host;
    loop {
        let mut how = match step {
            Step::Inspect(how) => how,
            Step::Done(end) => return Ok(Watched::Done(end.into())),
            _ => return Err(Trapped("it gave a step that cannot follow `deliver`".into())),
        };
        // The last frame may be the body's end, which must wait for the outcome.
        if !incoming.has_ended {
            writer.write(&mut incoming.frames);
        }
        if writer.room().now_or_never().is_none() {
            let since = host.now();
            if until(host, since + ABANDONED_AFTER, writer.room()).await.is_none() {
                return Ok(Watched::Abandoned);
            }
            how.until += host.now() - since;
        }
        step = match incoming.inspect(host, call.id, how).await? {
            Answer::ReadOn(how) => Step::Inspect(how),
            Answer::AskAgain => call.next()?,
            Answer::Succeeded => return Ok(Watched::Succeeded),
        };
    }
}
