//! Asks one broker who leads the topic, which also shows whether it answers.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use super::{ROUND, Shared};
use crate::kafka::librdkafka::Admin;
use crate::model::BrokerId;

/// False once the task is to end.
pub async fn pause(stop: &mut watch::Receiver<()>, time: Duration) -> bool {
    timeout(time, stop.changed()).await.is_err()
}

pub async fn keep_asking(broker: BrokerId, admin: Arc<Admin>, shared: Arc<Shared>, mut stop: watch::Receiver<()>) {
    loop {
        let asked_at = shared.now();
        let deadline = shared.deadline();
        let answer = admin.layout(Some(broker), &shared.topic, deadline).await;
        let layout = answer.inspect_err(|error| tracing::debug!("broker {broker} gives no layout: {error}")).ok();
        shared.update(|probe, _| probe.learn_layout(broker, layout, asked_at));
        if !pause(&mut stop, ROUND).await {
            return;
        }
    }
}
