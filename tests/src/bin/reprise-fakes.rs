//! Prints the URL of the fakes' control API, and serves it until standard input closes.

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let server = reprise_tests::control::serve();
    println!("{}", server.url);
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await.map(drop)
}
