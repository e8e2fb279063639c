//! Stages real incidents at default settings, and times the verdicts and the notifications. `dev/drill` runs it.

mod frameworks;
mod probe;
mod score;
mod shared;
mod stages;

use std::collections::HashMap;
use std::time::Duration;

use self::stages::{
    Action, BEGINNING, Client, END, Expected, FREEZE, RESTART, STAGES, Stage, TOPICS, TRAFFIC, WATCHED_BEFORE,
};
use crate::support::{Alertmanager, Exporter, Kafka, NEWEST, Prometheus, Stager, free_port, lagscope, now_ms, read};

#[derive(Clone, Copy)]
struct Group {
    stage: &'static Stage,
    client: Client,
}

impl Group {
    fn all() -> impl Iterator<Item = Self> {
        STAGES.iter().flat_map(|stage| stage.clients.iter().map(move |&client| Self { stage, client }))
    }

    fn name(self) -> String {
        format!("{}-{:?}", self.stage.name, self.client).to_lowercase()
    }

    fn line(self, action: Action) -> String {
        let (name, Stage { topic, options, .. }) = (self.name(), self.stage);
        match (action, self.client) {
            (Action::Driver(line), _) => line.replace("GROUP", &name),
            (Action::Start(speed), Client::Java) => {
                format!("consumer {name} {name} {topic} defaults=1 speed={speed} {options}")
            }
            (Action::Start(speed), Client::Librdkafka) => format!("librdkafka {name} {topic} {speed}"),
            (Action::Stop, _) => format!("stop {name}"),
            (Action::Speed(speed), _) => format!("speed {name} {speed} wait=0"),
            (Action::Poison(poisoned), _) => format!("poison {name} {}", u8::from(poisoned)),
        }
    }

    fn has_consumer(self) -> bool {
        self.stage.actions.iter().any(|(_, action)| matches!(action, Action::Start(_)))
    }
}

/// All that is done to Kafka and its clients, as a script for a recording.
pub fn script() -> String {
    let mut lines = vec!["[traffic]".to_owned()];
    let timed = |at: i64, line: &str| format!("{} {}", at + WATCHED_BEFORE, line.trim());
    lines.extend(TOPICS.lines().map(|line| format!("first {}", line.trim())));
    lines.extend(TRAFFIC.iter().map(|&(at, line)| timed(at, line)));
    lines.extend([
        "[freeze]".into(),
        timed(FREEZE.start, "kafka signal 1 STOP"),
        timed(FREEZE.end, "kafka signal 1 CONT"),
    ]);
    for group in Group::all() {
        lines.push(format!("[{}]", group.name()));
        lines.extend(group.stage.actions.iter().map(|&(at, action)| timed(at, &group.line(action))));
        lines.extend(group.has_consumer().then(|| timed(END, &format!("missed {}", group.name()))));
    }
    lines.join("\n")
}

enum Step {
    Line(String),
    StartPrometheus,
    StartExporter,
    KillExporter,
    CountMissed,
}

/// Faults that are staged in the same second are rightly taken for one cause. Here each group's own alert is timed.
fn alertmanager_for_each_group() -> Alertmanager {
    let (shipped, route) = (read("deploy/prometheus/alertmanager.yml"), r#"'shared_cause != ""'"#);
    assert!(shipped.contains(route));
    Alertmanager::start(&shipped.replace(route, "alertname = KafkaSharedCause"))
}

#[test]
#[ignore = "takes 16 minutes; dev/drill runs it"]
fn incidents_are_called_in_time_and_healthy_groups_never() {
    let kafka = Kafka::start(NEWEST, 1, &["group.initial.rebalance.delay.ms=3000"]);
    kafka.run(TOPICS);
    let alertmanager = alertmanager_for_each_group();
    let mut steps: Vec<(i64, Step)> = Group::all()
        .flat_map(|group| group.stage.actions.iter().map(move |&(at, action)| (at, Step::Line(group.line(action)))))
        .chain(TRAFFIC.iter().map(|&(at, line)| (at, Step::Line(line.into()))))
        .chain([
            (-WATCHED_BEFORE, Step::StartExporter),
            (-WATCHED_BEFORE, Step::StartPrometheus),
            (RESTART.start, Step::KillExporter),
            (RESTART.end, Step::StartExporter),
            (FREEZE.start, Step::Line("kafka signal 1 STOP".into())),
            (FREEZE.end, Step::Line("kafka signal 1 CONT".into())),
            (END, Step::CountMissed),
        ])
        .collect();
    steps.sort_by_key(|&(at, _)| at);

    let onset_ms = now_ms() - 1000 * BEGINNING;
    let stager = Stager::new(&kafka);
    let (mut exporter, mut prometheus, mut missed) = (None, None, HashMap::new());
    let (address, mut incidents_at_kill, mut faults) = (format!("127.0.0.1:{}", free_port()), None, Vec::new());
    for (at, step) in steps {
        // The drill is about time itself, so it follows a schedule.
        std::thread::sleep(Duration::from_millis((onset_ms + 1000 * at - now_ms()).max(0) as u64));
        match step {
            Step::Line(line) => drop(stager.run(&line)),
            Step::StartPrometheus => prometheus = Some(start_prometheus(&address, &alertmanager)),
            Step::KillExporter => incidents_at_kill = exporter.take().as_ref().map(incidents),
            Step::StartExporter => {
                let flags = ["--kafka.server", &kafka.address(), "--web.listen-address", &address, "--state.dir=state"];
                let started = exporter.insert(Exporter::from_command(lagscope().current_dir(&kafka.dir).args(flags)));
                let changes = incidents_at_kill
                    .iter()
                    .flat_map(|before| before.iter().zip(incidents(started)))
                    .filter(|(before, after)| *before != after);
                faults.extend(changes.map(|(before, after)| format!("the restart changed {before} to {after}")));
            }
            Step::CountMissed => {
                let count = |group: Group| stager.run(&format!("missed {}", group.name())).parse().unwrap();
                missed = Group::all().filter(|group| group.has_consumer()).map(|it| (it.name(), count(it))).collect();
            }
        }
    }

    let (exporter, prometheus) = (exporter.unwrap(), prometheus.unwrap());
    let record = score::Record { prometheus: &prometheus, deliveries: alertmanager.deliveries("firing"), onset_ms };
    println!("\n{}", score::HEADING);
    for group in Group::all() {
        let outcome = record.outcome(&group.name(), group.stage, missed.get(&group.name()).copied().unwrap_or(0));
        println!("| {} | {:?} | {} |", group.stage.name, group.client, outcome.cells.join(" | "));
        if !outcome.faults.is_empty() {
            faults.push(format!(
                "{}: {}\n  {}",
                group.name(),
                outcome.faults.join("; "),
                exporter.explain(&group.name()).out
            ));
        }
    }
    println!("\nBlind time: {} s. The times above include it.\n", record.blind_time(0..END));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The status, cause and onset of each group whose trouble began at the onset.
fn incidents(exporter: &Exporter) -> Vec<String> {
    let troubled =
        Group::all().filter(|group| group.stage.expected != Expected::Healthy && group.stage.trouble.start == 0);
    let each = troubled.map(|group| {
        let (_, answer) = exporter.json(&format!("GET /api/v1/explain?group={}", group.name()), "");
        format!("{} {} {} {}", group.name(), answer["status"], answer["cause"], answer["incident"]["onset"])
    });
    each.collect()
}

fn start_prometheus(exporter: &str, alertmanager: &Alertmanager) -> Prometheus {
    let scrapes = format!("scrape_configs: [{{job_name: lagscope, static_configs: [{{targets: ['{exporter}']}}]}}]");
    let config = format!("global: {{scrape_interval: 15s}}\n{scrapes}\n{}", alertmanager.prometheus_config());
    Prometheus::start(&config, &[("alerts.yml", &read("deploy/prometheus/alerts.yml"))])
}
