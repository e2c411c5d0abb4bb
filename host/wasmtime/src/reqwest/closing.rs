//! Keeping reqwest's requests off connections that the server may be closing.
//!
//! A request that races that close cannot be told from one that was processed, and would end
//! `unknown`. reqwest's pool has one timeout for all servers, and no way to refuse a connection.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Response, Url};
use tokio::time::Instant;

use crate::client::stated_idle_timeout;

/// Node, Apache and uvicorn close an idle connection after 5 seconds.
pub const MOST_IDLE_TIME: Duration = Duration::from_secs(4);
/// Room for a round trip, on each side of the close.
const MARGIN: Duration = Duration::from_millis(300);

/// When each server that states a shorter `Keep-Alive` timeout closes its newest connection.
#[derive(Debug, Default)]
pub struct Closing(Mutex<HashMap<String, Instant>>);

impl Closing {
    pub fn note(&self, response: &Response) {
        let timeout = stated_idle_timeout(response.headers());
        if let Some(timeout) =
            timeout.filter(|&timeout| timeout > MARGIN && timeout <= MOST_IDLE_TIME)
        {
            let (mut closes, now) = (self.0.lock(), Instant::now());
            closes.retain(|_, &mut close| now < close + MARGIN);
            closes.insert(response.url().authority().into(), now + timeout);
        }
    }

    /// If the close is about due, waits until it is past, so that the pool makes a new connection.
    pub async fn wait_out(&self, url: &Url) {
        let close = self.0.lock().get(url.authority()).copied();
        if let Some(close) = close.filter(|&close| Instant::now() + MARGIN > close) {
            tokio::time::sleep_until(close + MARGIN).await;
        }
    }
}
