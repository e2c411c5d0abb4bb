//! The build without wasmtime.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

#[test]
fn nothing_depends_on_wasmtime() {
    let locked = include_str!("../Cargo.lock");
    assert!(locked.contains("\"reprise-policy\"") && !locked.contains("wasmtime"));
}

#[tokio::test]
async fn the_same_line_gives_reqwest_its_retries() -> Result<(), Box<dyn std::error::Error>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/orders", listener.local_addr()?);
    tokio::spawn(async move {
        for status in [429, 201] {
            let (mut stream, _) = listener.accept().await.unwrap();
            assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
            let head =
                format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
            stream.write_all(head.as_bytes()).await.unwrap();
        }
    });
    let policy = reprise_host::Policy::builder().variables([]).build()?;
    let response =
        policy.reqwest(reqwest::Client::builder().no_proxy())?.build().post(url).send().await?;
    assert_eq!(response.status(), 201);
    assert_eq!(response.headers()["reprise-attempts"], "2");
    Ok(())
}
