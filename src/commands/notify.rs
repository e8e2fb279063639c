//! `lagscope notify test`.

use clap::Args;

use super::Outcome;
use super::terminal::{print_stderr, print_stdout};
use crate::config::{Format, Notifier, Settings};
use crate::export::notification::{Change, Notification};
use crate::export::words::rfc3339;
use crate::model::explanation::Explanation;
use crate::model::record::IncidentRecord;
use crate::notify::{self, Refusal};

#[derive(Args, Debug)]
pub struct Options {
    /// The notifier's name, or its number in the list if it has none [default: all]
    name: Option<String>,
}

pub async fn test(options: Options, settings: Settings) -> Outcome {
    let chosen: Vec<&Notifier> =
        settings.notifiers.iter().filter(|it| options.name.as_ref().is_none_or(|name| *name == it.name)).collect();
    if settings.notifiers.is_empty() {
        return Err("there is no notifier; list one under notify in the file that --config.file names".into());
    } else if chosen.is_empty() {
        let names: Vec<&str> = settings.notifiers.iter().map(|notifier| notifier.name.as_str()).collect();
        return Err(format!("no notifier has that name; they are called: {}", names.join(", ")));
    }
    let (external_url, mut status) = (settings.external_url("http", settings.listen_address.port), 0);
    for notifier in chosen {
        match send_sample(notifier, &external_url).await {
            Ok(()) => print_stdout(&format!("Notifier {} took the sample.", notifier.name))?,
            Err(refusal) => {
                print_stderr(&format!("error: notifier {} did not take the sample: {}", notifier.name, refusal.cause));
                status = 1;
            }
        }
    }
    Ok(status)
}

/// PagerDuty would keep the sample open until somebody resolves it.
async fn send_sample(notifier: &Notifier, external_url: &str) -> Result<(), Refusal> {
    notify::send(notifier, &sample(Change::Opened, notifier, external_url)).await?;
    if notifier.format == Format::PagerDuty {
        tokio::time::sleep(notifier.interval).await;
        notify::send(notifier, &sample(Change::Closed, notifier, external_url)).await?;
    }
    Ok(())
}

fn sample(change: Change, notifier: &Notifier, external_url: &str) -> String {
    let (now, group) = (rfc3339(jiff::Timestamp::now().as_millisecond()), "lagscope-test");
    let record = IncidentRecord {
        id: "test".into(),
        cluster: "test".into(),
        key: "lagscope-test".into(),
        group: Some(group.into()),
        topic: Some("test".into()),
        cause: "no_members".into(),
        labels: notifier.matches.clone(),
        opened: now.as_str().into(),
        ..IncidentRecord::default()
    };
    let explanation = Explanation {
        cluster: record.cluster.to_string(),
        group: group.into(),
        as_of: now,
        status: Some("ERR".into()),
        cause: Some(record.cause.to_string()),
        summary: "This is a test of lagscope's notifications. No group is in trouble.".into(),
        next_step: "None is needed.".into(),
        ..Explanation::default()
    };
    Notification { change, sequence: 1, record: &record, explanation: Some(&explanation), external_url }.body()
}
