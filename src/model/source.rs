//! What is known of consumers from outside Kafka. A source gives positions, a state, or both.
//!
//! An [`Application`] is saved with its group, so these names are a stored format.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Description, Failures, Millis, Name, Stage, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    ZooKeeper,
    Connect,
    /// MirrorMaker 2, run alone.
    Mirror,
    Flink,
    Spark,
}

/// What it means when a source no longer lists an application.
#[derive(Clone, Copy, PartialEq)]
pub enum Absence {
    /// Its positions are gone too.
    Deleted,
    /// Somebody has removed it on purpose.
    Removed,
    Unexplained,
}

impl SourceKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::ZooKeeper => "zookeeper",
            Self::Connect => "connect",
            Self::Mirror => "mirror",
            Self::Flink => "flink",
            Self::Spark => "spark",
        }
    }

    /// For a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::ZooKeeper => "ZooKeeper",
            Self::Connect => "Connect",
            Self::Mirror => "MirrorMaker",
            Self::Flink => "Flink",
            Self::Spark => "Spark's checkpoint",
        }
    }

    pub fn absence(self) -> Absence {
        match self {
            Self::ZooKeeper => Absence::Deleted,
            Self::Connect | Self::Mirror => Absence::Removed,
            Self::Flink | Self::Spark => Absence::Unexplained,
        }
    }

    /// Under which its failures count.
    pub fn stage(self) -> Stage {
        if self == Self::ZooKeeper { Stage::ZooKeeper } else { Stage::Sources }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct SourceId {
    pub kind: SourceKind,
    /// It holds no secret.
    pub name: Name,
}

impl SourceId {
    /// For a message about it.
    pub fn subject(&self) -> Name {
        format!("{} {}", self.kind.label(), self.name).into()
    }
}

/// A source, as one collection has it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct SourceReading {
    pub id: SourceId,
    /// It is in the settings of this cluster. Those of others may know of a mirror that reads this one.
    pub is_own: bool,
    /// `None` until the first has ended.
    pub reading: Option<Arc<Reading>>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Reading {
    /// It tells one reading from the next.
    pub at: Timestamp,
    /// All of them, or `None` if the source is away.
    pub applications: Option<Vec<Arc<Application>>>,
    #[serde(skip)]
    pub failures: Failures,
}

impl SourceReading {
    pub fn is_up(&self) -> Option<bool> {
        self.reading.as_ref().map(|reading| reading.applications.is_some() && reading.failures.is_empty())
    }

    pub fn applications(&self) -> impl Iterator<Item = &Arc<Application>> {
        self.reading.iter().flat_map(|reading| reading.applications.iter().flatten())
    }
}

/// The next offset to read, by topic and partition. `None` where it cannot be read.
pub type Positions = BTreeMap<Name, BTreeMap<i32, Option<i64>>>;

/// A connector, a job, a query or a group, as its source describes it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Application {
    /// Unique within its source.
    pub name: Name,
    pub kind: Option<ApplicationKind>,
    pub cluster: Whereabouts,
    pub group: GroupName,
    pub state: RunState,
    pub running_for: Option<Millis>,
    /// Those of Connect.
    pub tasks: Vec<Task>,
    /// Why it failed, or last restarted. One for each task that has failed.
    pub faults: Vec<Fault>,
    pub restarts: Option<u32>,
    /// `None` if it makes none.
    pub checkpoints: Option<Checkpoints>,
    /// Those that it should read, where its settings list them.
    pub topics: Vec<Name>,
    pub positions: SaidPositions,
    /// Where it began to read, with the state that it now has.
    pub first_positions: Positions,
    /// It has this name only while another run has its real one.
    pub is_twin: bool,
    /// What it says it has committed in Kafka.
    pub commits: Positions,
    pub dead_letter_topic: Option<Name>,
    /// The topics of a source connector that does not run.
    pub writes: Vec<Name>,
    /// Its members, where the source has them.
    #[serde(skip)]
    pub description: Option<Description>,
}

impl Application {
    /// The name of its group, if that is not one of Kafka's.
    pub fn own_group(&self) -> Name {
        self.kind.map_or_else(|| self.name.clone(), |kind| format!("{}:{}", kind.label(), self.name).into())
    }

    /// Its group, if it has positions that a commit in Kafka would override.
    pub fn overridable_group(&self) -> Option<&Name> {
        match &self.group {
            GroupName::InKafka(name) if self.positions != SaidPositions::Elsewhere => Some(name),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SaidPositions {
    /// They are commits in Kafka, or it reads nothing.
    #[default]
    Elsewhere,
    Unknown,
    All(Positions),
    /// What is left out stands where it was last seen. A topic is named even if none of its partitions is.
    Some(Positions),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ApplicationKind {
    ConnectSink,
    ConnectWorker,
    Mirror,
    Streams,
    Flink,
    Spark,
    Retry,
}

impl ApplicationKind {
    /// Those whose positions may lie outside Kafka. Such a group is called `KIND:NAME`.
    pub const WITH_OWN_POSITIONS: [Self; 3] = [Self::Mirror, Self::Flink, Self::Spark];

    pub fn label(self) -> &'static str {
        match self {
            Self::ConnectSink => "connect_sink",
            Self::ConnectWorker => "connect_worker",
            Self::Mirror => "mirror",
            Self::Streams => "streams",
            Self::Flink => "flink",
            Self::Spark => "spark",
            Self::Retry => "retry",
        }
    }

    pub fn of_group_name(group: &str) -> Option<Self> {
        let (prefix, _) = group.split_once(':')?;
        Self::WITH_OWN_POSITIONS.into_iter().find(|kind| kind.label() == prefix)
    }
}

/// How to know the cluster that an application reads. With none of these, it is the one in whose settings its source is.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Whereabouts {
    pub id: Option<String>,
    /// As `host:port`, in lower case.
    pub servers: Vec<String>,
    /// MirrorMaker's name for it.
    pub alias: Option<String>,
}

impl Whereabouts {
    pub fn has_other_id_than(&self, id: Option<&str>) -> bool {
        self.id.as_deref().zip(id).is_some_and(|(theirs, ours)| theirs != ours)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GroupName {
    /// It does not read Kafka.
    #[default]
    None,
    /// A commit in Kafka counts before its positions.
    InKafka(Name),
    /// `KIND:NAME`.
    Own,
    /// It may commit to a group, and does not say to which.
    Untold,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    /// The source has only positions.
    #[default]
    Untold,
    Running,
    /// Or restarting, or moving to another worker.
    Starting,
    Paused,
    Stopped,
    Failed,
    /// MirrorMaker copies the group's commits to this cluster.
    Copied,
}

impl RunState {
    pub fn is_running_or_starting(self) -> bool {
        matches!(self, Self::Running | Self::Starting)
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Task {
    pub id: i32,
    pub state: TaskState,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TaskState {
    Running,
    Paused,
    Stopped,
    Restarting,
    Unassigned,
    Failed,
    #[serde(other)]
    Unknown,
}

impl TaskState {
    /// As Connect writes it.
    pub fn label(self) -> &'static str {
        match self {
            Self::Running => "RUNNING",
            Self::Paused => "PAUSED",
            Self::Stopped => "STOPPED",
            Self::Restarting => "RESTARTING",
            Self::Unassigned => "UNASSIGNED",
            Self::Failed => "FAILED",
            Self::Unknown => "UNKNOWN",
        }
    }
}

/// Its text is users' text: short, on one line, and without what looks like a secret.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Fault {
    /// `None` for a whole connector or job.
    pub task: Option<i32>,
    pub worker: Option<String>,
    pub exception: String,
    /// The last of its causes.
    pub root: Option<String>,
}

impl Fault {
    /// The class of the root exception. Unlike its message, that holds no data.
    pub fn class(&self) -> &str {
        let text = self.root.as_deref().unwrap_or(&self.exception);
        let class = text.split(':').next().unwrap_or_default();
        let is_class = class.contains('.') && class.chars().all(|it| it.is_ascii_alphanumeric() || "._$".contains(it));
        if is_class { class } else { "" }
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Checkpoints {
    pub interval: Millis,
    pub completed: u64,
    /// Since the last was completed, or since the job began to run if that is later.
    pub awaited_for: Millis,
}
