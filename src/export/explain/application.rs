//! What is said of a group that a framework runs: its state, its exception, and advice that fits it.

use crate::assess::{Diagnosis, GroupFacts};
use crate::export::words::{count, counted, percent, some_of, span};
use crate::model::explanation::{ApplicationView, FaultView};
use crate::model::{
    ApplicationKind, ApplicationReport, Cause, Condition, Fault, GroupReport, Listed, RunState, SourceKind, Status,
    TaskState,
};

const FAULTS_SHOWN: usize = 3;

pub fn view(group: &GroupReport) -> Option<ApplicationView> {
    let application = group.application.as_deref().filter(|application| application.said.kind.is_some());
    let fault =
        |Fault { task, worker, exception, root }: Fault| FaultView { task, worker, exception, root_exception: root };
    Some(ApplicationView {
        kind: group.kind?.label().into(),
        name: application.map(|application| application.said.name.to_string()),
        source: application.map(|application| application.source.name.to_string()),
        faults: group.faults().iter().take(FAULTS_SHOWN).cloned().map(fault).collect(),
    })
}

/// For a diagnosis that needs other words than a plain consumer's.
pub fn matter(diagnosis: Diagnosis, facts: &GroupFacts<'_>) -> Option<String> {
    let group = facts.group;
    let application = group.application.as_deref();
    let its = format!("its {}", noun(group.kind));
    let exception =
        group.faults().first().map(|it| it.root.as_ref().unwrap_or(&it.exception)).filter(|it| !it.is_empty());
    let exception = exception.map(|text| format!(", with {}", text.trim_end_matches('.'))).unwrap_or_default();
    let is_sure = group.verdict.status.is_some_and(|status| status != Status::Ok);
    Some(match diagnosis {
        Diagnosis::Found(Cause::TaskFailed) => format!("{}{exception}", failed_tasks(application?)),
        Diagnosis::Found(Cause::JobFailed) => format!("has stopped: {its} has failed{exception}"),
        Diagnosis::Found(Cause::CrashLoop) if group.condition == Condition::CrashLoop => {
            format!("is in a crash loop: {its} keeps restarting{exception}")
        }
        Diagnosis::Found(Cause::CheckpointsFailing) => format!("is at risk: {its} runs, but completes no checkpoint"),
        Diagnosis::Found(Cause::Paused) | Diagnosis::AtRest if group.condition == Condition::Paused => {
            format!("is not meant to read: {its} {}", pause(application?))
        }
        Diagnosis::Found(Cause::Standby) | Diagnosis::AtRest => {
            "is on standby: MirrorMaker keeps its commits here, and nobody consumes".into()
        }
        Diagnosis::Found(Cause::DeadLetters) => {
            let topics = some_of(group.discarding.iter().map(|it| &it.dead_letter_topic));
            format!("throws away most of what it reads: the records go to {topics}")
        }
        Diagnosis::Starting if group.condition == Condition::Restoring => {
            "has not committed since its members changed, and may be restoring its state".into()
        }
        Diagnosis::Starting => format!("does not read yet: {its} is starting or moving"),
        Diagnosis::NoCommits if group.kind == Some(ApplicationKind::ConnectWorker) => {
            "is a cluster of Connect workers. It reads no topic, so it has no lag".into()
        }
        Diagnosis::NoCommits if reads_elsewhere(group) => {
            format!(
                "has positions only on topics that are not in this cluster: {}",
                some_of(group.topics.iter().map(|it| &it.topic))
            )
        }
        Diagnosis::NoCommits | Diagnosis::NeverCommits if commits_by_itself(group) => {
            format!("has no position yet: {its} has not saved one")
        }
        Diagnosis::Found(Cause::StuckMember) if group.members().is_empty() && group.condition != Condition::Unknown => {
            format!("is stuck: {its} runs, but does not move on")
        }
        Diagnosis::Found(Cause::NoMembers) | Diagnosis::Suspected { cause: Cause::NoMembers, .. }
            if !has_members(group) =>
        {
            let sign =
                if group.kind == Some(ApplicationKind::Spark) { "finishes no batch" } else { "does not move on" };
            format!("{}: {its} {sign}", if is_sure { "has stopped" } else { "is OK for now, but may have stopped" })
        }
        _ => return None,
    })
}

/// Where the advice for a plain consumer would be wrong.
pub fn next_step(diagnosis: Diagnosis, facts: &GroupFacts<'_>) -> Option<String> {
    use ApplicationKind::{ConnectSink, ConnectWorker, Flink, Mirror, Spark, Streams};
    let group = facts.group;
    let application = group.application.as_deref();
    let is_away = application.is_some_and(|it| it.listing == Listed::Unknown);
    let step = match (diagnosis, group.kind) {
        (Diagnosis::Found(Cause::TaskFailed), _) => return Some(restart(application?)),
        (Diagnosis::Found(Cause::JobFailed), _) => {
            "Mend the cause of the exception. Then submit the job again, from its last checkpoint or savepoint if it has one."
        }
        (Diagnosis::Found(Cause::CrashLoop), Some(Flink)) => {
            "Look at the job's exceptions in Flink. If one record causes them, the job must be changed to pass it: a reset of offsets has no effect on a job that restores its state."
        }
        (Diagnosis::Found(Cause::CheckpointsFailing), _) => {
            "Look at the job's checkpoints in Flink: at their storage, and at back pressure. A restart now would go back to the last good one."
        }
        (Diagnosis::Found(Cause::Paused) | Diagnosis::AtRest, _) if !faults_under_pause(group).is_empty() => {
            return Some(format!(
                "A task has also failed, and will page when it is resumed. {}",
                restart(application?)
            ));
        }
        (Diagnosis::Found(Cause::Paused) | Diagnosis::AtRest, _) if group.condition == Condition::Paused => {
            "None, if that is on purpose. Start it again before its unread records expire."
        }
        (Diagnosis::Found(Cause::Standby) | Diagnosis::AtRest, _) => {
            "None is needed. After a failover, its consumers would start this far back."
        }
        (Diagnosis::Found(Cause::DeadLetters), _) => {
            "Read the newest dead letters, whose headers usually say why. Mend that, and then send them through again before they expire."
        }
        (Diagnosis::Starting, _) => "None yet: this usually ends by itself. It becomes ERR if it lasts.",
        (Diagnosis::Unreadable, _) if is_away => "Run lagscope doctor to see why its source cannot be read.",
        (Diagnosis::NoCommits, _) if reads_elsewhere(group) => {
            "Check that its source is listed under the cluster that it reads, and that the login may describe those topics."
        }
        (Diagnosis::NoCommits, Some(ConnectWorker)) => "None is needed.",
        (Diagnosis::NoCommits | Diagnosis::NeverCommits, Some(ConnectSink | Mirror)) => {
            "Connect saves a position about once a minute, if it has read a record. If none comes, look at the state of the connector's tasks."
        }
        (Diagnosis::NoCommits | Diagnosis::NeverCommits, Some(Streams | Flink | Spark)) => {
            "It saves a position by itself, once it has worked on a record. If none comes, look in its log."
        }
        (Diagnosis::Found(Cause::NoMembers | Cause::Abandoned), Some(Spark)) => {
            "Look in the log of the query's driver, and start it again with the same checkpoint. If it is retired, take it out of lagscope's settings."
        }
        (Diagnosis::Found(Cause::NoMembers | Cause::StuckMember | Cause::Abandoned), Some(Mirror)) => {
            "Check that MirrorMaker is running, and look in its log for errors from either cluster."
        }
        (Diagnosis::Found(Cause::NoMembers | Cause::Abandoned), Some(Flink)) => {
            "Check that the job is running in Flink. If it is not, submit it again."
        }
        (Diagnosis::Found(Cause::StuckMember), Some(Flink)) => {
            "Look in Flink for back pressure, and for the operator that is blocked."
        }
        (Diagnosis::Found(Cause::NoMembers), Some(ConnectSink)) => {
            "Check that Connect's workers are running, and look at the state of the connector's tasks."
        }
        (Diagnosis::Found(Cause::StuckMember), Some(ConnectSink)) => {
            "Look in the worker's log: the sink may be retrying a write. A sink that writes files commits only when it closes one; for that, set stall_after in a rule."
        }
        (Diagnosis::Suspected { cause: Cause::NoMembers, overdue_in: None }, _) if !has_members(group) => {
            "Check whether it is running."
        }
        _ => return None,
    };
    Some(step.into())
}

/// What to say in place of "add consumers".
pub fn more_capacity(group: &GroupReport) -> Option<&'static str> {
    match group.kind? {
        ApplicationKind::Mirror => Some("Raise its tasks.max, up to one for each partition, or look at the network."),
        ApplicationKind::Flink => Some("Raise the job's parallelism, or look for back pressure."),
        ApplicationKind::Spark => Some("Give the query more cores, or raise its maxOffsetsPerTrigger."),
        _ => None,
    }
}

/// The answer to "What runs it?".
pub fn answer(facts: &GroupFacts<'_>) -> Vec<String> {
    let group = facts.group;
    let Some(application) = group.application.as_deref().filter(|it| it.said.kind.is_some()) else {
        return group.kind.and_then(guess).map(String::from).into_iter().collect();
    };
    let ApplicationReport { source, said, listing, .. } = application;
    let title = source.kind.title();
    let place = match source.kind {
        SourceKind::Spark => "Its position is that of the last finished batch".into(),
        _ => format!("lagscope reads it from {title} at {}", source.name),
    };
    let mut sentences = vec![format!("The {} {:?}. {place}.", noun(group.kind), said.name)];
    sentences.extend(match listing {
        Listed::Yes => tasks(application),
        Listed::NoLonger => Some(format!("{title} no longer lists it.")),
        Listed::Unknown => Some(format!("{title} cannot be read now, so this is the last that is known.")),
    });
    if group.kind == Some(ApplicationKind::Mirror) {
        sentences.push(
            "MirrorMaker saves its position about once a minute, so the lag can look larger by that much.".into(),
        );
    }
    if group.condition == Condition::CrashLoop {
        sentences.push(format!("It has restarted at least {} in a row.", counted(application.restarts, "time")));
    }
    if let Some(checkpoints) = said.checkpoints.filter(|_| group.condition == Condition::CheckpointsFailing) {
        let (usual, waited) = (span(checkpoints.interval), span(checkpoints.awaited_for));
        sentences.push(format!("A checkpoint is due about every {usual}, and none has been completed for {waited}."));
    }
    sentences.extend(group.faults().iter().chain(faults_under_pause(group)).take(FAULTS_SHOWN).map(fault));
    sentences.extend(stopping_place(facts));
    sentences
}

pub fn dead_letters(facts: &GroupFacts<'_>) -> Vec<String> {
    let known = facts.group.discarding.iter().filter(|it| it.read > 0);
    let each = known.map(|it| {
        let share = percent(it.discarded as f64 / it.read as f64);
        let (time, read) = (span(facts.now.moment - it.since), counted(it.read, "record"));
        format!(
            "In the last {time} it read {read}, and {} ({share}) went to {}.",
            count(it.discarded),
            it.dead_letter_topic
        )
    });
    let is_of_several = facts.group.topics.len() > 1 && facts.group.discarding.iter().any(|it| it.topic.is_none());
    each.chain(is_of_several.then(|| "lagscope cannot tell which of its topics they come from.".into())).collect()
}

/// Flink, Spark and MirrorMaker never join a group.
pub fn has_members(group: &GroupReport) -> bool {
    !group.has_own_positions()
}

/// As when its source is listed under the wrong cluster.
pub fn reads_elsewhere(group: &GroupReport) -> bool {
    !has_members(group) && !group.topics.is_empty() && group.topics.iter().all(|lag| lag.position.is_none())
}

/// A task stays FAILED when its connector is paused.
fn faults_under_pause(group: &GroupReport) -> &[Fault] {
    let is_paused = |it: &&ApplicationReport| it.listing == Listed::Yes && it.said.state == RunState::Paused;
    group.application.as_deref().filter(is_paused).map_or(&[], |it| &it.said.faults)
}

fn commits_by_itself(group: &GroupReport) -> bool {
    group.kind.is_some_and(|kind| kind != ApplicationKind::Retry)
}

fn noun(kind: Option<ApplicationKind>) -> &'static str {
    match kind {
        Some(ApplicationKind::ConnectSink) => "connector",
        Some(ApplicationKind::Mirror) => "mirror",
        Some(ApplicationKind::Flink) => "Flink job",
        Some(ApplicationKind::Spark) => "Spark query",
        _ => "application",
    }
}

/// For a kind that only names have shown.
fn guess(kind: ApplicationKind) -> Option<&'static str> {
    match kind {
        ApplicationKind::ConnectSink => Some(
            "It looks like a sink of Kafka Connect. lagscope can say why it stops only while the workers at --connect.url list it.",
        ),
        ApplicationKind::Streams => Some("A Kafka Streams application."),
        ApplicationKind::Retry => Some("It looks like the consumer of a retry topic, whose records wait on purpose."),
        _ => None,
    }
}

fn failed_tasks(application: &ApplicationReport) -> String {
    let tasks = &application.said.tasks;
    match tasks.iter().filter(|task| task.state == TaskState::Failed).count() {
        0 => "has a connector that has failed".into(),
        1 if tasks.len() == 1 => "has stopped: its task has failed".into(),
        all if all == tasks.len() => format!("has stopped: all its {all} tasks have failed"),
        1 => format!("has lost 1 of its {} tasks, which has failed", tasks.len()),
        some => format!("has lost {some} of its {} tasks, which have failed", tasks.len()),
    }
}

fn pause(application: &ApplicationReport) -> &'static str {
    match (application.said.kind, application.said.state) {
        (Some(ApplicationKind::Flink), _) => "was cancelled, or has finished",
        _ if application.listing == Listed::NoLonger => "was deleted",
        (_, RunState::Stopped) => "was stopped",
        _ => "was paused",
    }
}

fn tasks(application: &ApplicationReport) -> Option<String> {
    let mut states: Vec<TaskState> = application.said.tasks.iter().map(|task| task.state).collect();
    states.sort();
    let each: Vec<String> =
        states.chunk_by(|a, b| a == b).map(|same| format!("{} {}", same.len(), same[0].label())).collect();
    // That of a MirrorMaker that was killed stays in its topic.
    let caveat = if application.source.kind == SourceKind::Mirror { ", as it last saved their state" } else { "" };
    (!each.is_empty()).then(|| format!("Its tasks{caveat}: {}.", each.join(", ")))
}

fn fault(Fault { task, worker, exception, root }: &Fault) -> String {
    let who = task.map_or("It".into(), |task| format!("Task {task}"));
    let place = worker.as_ref().map(|worker| format!(" on {worker}")).unwrap_or_default();
    let root =
        root.as_ref().map(|root| format!(" The root cause is {}.", root.trim_end_matches('.'))).unwrap_or_default();
    match exception.trim_end_matches('.') {
        "" => format!("{who} failed{place}."),
        exception => format!("{who} failed{place}: {exception}.{root}"),
    }
}

/// Of a sink whose tasks have all failed. It commits all that came before the record that it failed on.
fn stopping_place(facts: &GroupFacts<'_>) -> Option<String> {
    let group = facts.group;
    let waiting = facts.partitions.iter().filter(|view| view.lag.has_unread());
    let places: Vec<String> =
        waiting.filter_map(|it| Some(format!("offset {} of {}", it.lag.commit()?, it.name()))).collect();
    let has_stopped = group.condition == Condition::Failed && group.members().is_empty() && !places.is_empty();
    let hint = match group.kind {
        Some(ApplicationKind::ConnectSink) if group.topics.iter().any(|lag| lag.uncommitted_partitions > 0) => {
            " A bad record would be there, or on a partition that has no commit yet."
        }
        Some(ApplicationKind::ConnectSink) => " A bad record would be there.",
        _ => "",
    };
    has_stopped.then(|| format!("It stands at {}.{hint}", some_of(places)))
}

fn restart(application: &ApplicationReport) -> String {
    if application.source.kind == SourceKind::Mirror {
        return "Mend the cause of the exception. Then restart MirrorMaker, which does not restart a failed task by itself.".into();
    }
    let name: String = form_urlencoded::byte_serialize(application.said.name.as_bytes()).collect();
    format!(
        "Mend the cause of the exception. Connect does not restart a failed task by itself, so then send it POST /connectors/{}/restart?includeTasks=true&onlyFailed=true.",
        name.replace('+', "%20")
    )
}
