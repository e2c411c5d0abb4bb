//! Serving a fake on loopback.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
};
use http::header::{
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_HEADERS, ACCESS_CONTROL_REQUEST_METHOD,
    CONNECTION, ORIGIN,
};
use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use reprise_cli::case::{Fault, Reply, Script};
use reprise_host::{Body, BoxError};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::{JoinHandle, JoinSet};

use crate::world::World;

/// What a fake does with a request. An error breaks the connection.
pub type Handler = Arc<
    dyn Fn(Request<Body>) -> BoxFuture<'static, Result<Response<Body>, BoxError>> + Send + Sync,
>;

/// Boxes a handler.
pub fn handler<F>(handle: impl Fn(Request<Body>) -> F + Send + Sync + 'static) -> Handler
where
    F: Future<Output = Result<Response<Body>, BoxError>> + Send + 'static,
{
    Arc::new(move |request| Box::pin(handle(request)))
}

/// A server on a port of its own. Dropping it closes every connection.
pub struct Server {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    /// Holds the port while nothing listens on it.
    reserved: TcpSocket,
    task: Option<JoinHandle<()>>,
}

impl Server {
    /// A port that refuses connections.
    pub fn dead() -> Self {
        let reserved = bind((Ipv4Addr::LOCALHOST, 0).into());
        Self {
            url: format!("http://{}", reserved.local_addr().expect("it is bound")),
            reserved,
            task: None,
        }
    }

    /// Answers with `handler`.
    pub fn start(handler: Handler) -> Self {
        let mut server = Self::dead();
        let listener = listen(server.address());
        server.task = Some(tokio::spawn(async move {
            accept(&listener, &handler, &mut JoinSet::new()).await;
        }));
        server
    }

    /// Gives `replies` in turn. If the first is a refusal, nothing listens.
    pub fn script(replies: &[Reply]) -> (Self, Script) {
        let script = Script::new(replies);
        if replies[0].fault == Some(Fault::Refuse) {
            return (Self::dead(), script);
        }
        let served = script.clone();
        let server = Self::start(handler(move |request| {
            let script = served.clone();
            async move { script.receive(request).await?.give().await }
        }));
        (server, script)
    }

    /// Serves `world`, and stops listening while it refuses connections.
    pub fn world(world: &World) -> Self {
        let (served, watched) = (world.clone(), world.clone());
        let will_refuse = world.spec().refuse.is_some();
        let handler = handler(move |request| {
            let world = served.clone();
            async move {
                let mut response = world.receive(request).await?.give().await?;
                // A pooled connection would get through the refusal, or be cut with a request on it.
                if will_refuse {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                Ok(response)
            }
        });
        let mut server = Self::dead();
        let address = server.address();
        let listener = listen(address);
        server.task = Some(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            let until = tokio::select! {
                biased;
                () = accept(&listener, &handler, &mut connections) => return,
                until = watched.refusal() => until,
            };
            drop(listener);
            tokio::time::sleep_until(until).await;
            accept(&listen(address), &handler, &mut connections).await;
        }));
        server
    }

    /// Where it is.
    pub fn address(&self) -> SocketAddr {
        self.reserved.local_addr().expect("it is bound")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}

/// `SO_REUSEPORT` is set after binding, so that the system picks a port that nobody shares.
fn bind(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().expect("a socket can be made");
    socket.set_reuseport(address.port() != 0).expect("the option exists");
    socket.bind(address).expect("loopback can be bound");
    socket.set_reuseport(true).expect("the option exists");
    socket
}

fn listen(address: SocketAddr) -> TcpListener {
    bind(address).listen(4096).expect("a bound socket can listen")
}

async fn accept(listener: &TcpListener, handler: &Handler, connections: &mut JoinSet<()>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else { continue };
        let _ = stream.set_nodelay(true);
        while connections.try_join_next().is_some() {}
        connections.spawn(serve(stream, handler.clone()));
    }
}

/// Serves one connection, in HTTP/1.1 or 2, to browsers too.
pub async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, handler: Handler) {
    let service = hyper::service::service_fn(move |request: Request<hyper::body::Incoming>| {
        let handler = handler.clone();
        async move {
            let any = HeaderValue::from_static("*");
            let from_browser = request.headers().contains_key(ORIGIN);
            let mut response = if request.headers().contains_key(ACCESS_CONTROL_REQUEST_METHOD) {
                let asked = request.headers().get(ACCESS_CONTROL_REQUEST_HEADERS).unwrap_or(&any);
                let allowed = Response::builder().header(ACCESS_CONTROL_ALLOW_HEADERS, asked);
                allowed
                    .header(ACCESS_CONTROL_ALLOW_METHODS, &any)
                    .body(Body::default())
                    .map_err(io::Error::other)?
            } else {
                handler(request.map(Body::new)).await.map_err(io::Error::other)?
            };
            if from_browser {
                response.headers_mut().extend(
                    [ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS]
                        .map(|name| (name, any.clone())),
                );
            }
            Ok::<_, io::Error>(
                response.map(|body| body.map_err(io::Error::other as fn(BoxError) -> _).boxed()),
            )
        }
    });
    let _ = auto::Builder::new(TokioExecutor::new())
        .serve_connection(TokioIo::new(stream), service)
        .await;
}
