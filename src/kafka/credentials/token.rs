//! An OAUTHBEARER token.

use std::time::{Duration, SystemTime};

use crate::config::Secret;

#[derive(Clone)]
pub struct Token {
    pub value: Secret,
    pub expires: SystemTime,
}

impl Token {
    pub fn lasting(value: &str, lifetime: Duration) -> Self {
        Self { value: value.into(), expires: SystemTime::now() + lifetime }
    }

    pub(super) fn remaining(&self) -> Duration {
        self.expires.duration_since(SystemTime::now()).unwrap_or_default()
    }
}
