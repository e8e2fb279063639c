//! What a metric family is, and how its series are found in a report.

use prometheus::core::Collector;

use super::ClusterView;
use super::series::Label::Text;
use super::series::{Header, Series, Value};
use crate::collect::Counters;
use crate::config::Detail;
use crate::model::{Commit, Group, GroupReport, Partition, PartitionLag, Report, SourceKind, Topic, TopicLag};

pub struct Family {
    pub name: &'static str,
    pub help: &'static str,
    /// The least `--metrics.detail` that shows it.
    pub detail: Detail,
    pub source: Source,
    own_labels: Option<&'static [&'static str]>,
    /// Where this holds, detail `trouble` leaves a group's series on a topic out.
    is_spare: Option<fn(&TopicLag) -> bool>,
    /// It has no series for a group that is calm.
    is_rare: bool,
}

/// What a family has series for. A source that gives a value has that thing's labels; one that writes names its own.
pub enum Source {
    Process(fn(&mut dyn Series)),
    Counter(fn(&Counters) -> &dyn Collector),
    Cluster(fn(Option<&Report>) -> Option<Value>),
    ClusterSeries(fn(&Report, &mut dyn Series)),
    Topic(fn(&Topic) -> Option<Value>),
    TopicSeries(fn(&Topic, &mut dyn Series)),
    Partition(fn(&Partition) -> Option<Value>),
    Group(fn(&GroupReport) -> Option<Value>),
    GroupSeries(fn(&GroupReport, &mut dyn Series)),
    ShareGroup(fn(&Group) -> Option<Value>),
    SharePartition(fn(&Commit) -> Option<Value>),
    GroupTopic(fn(&TopicLag) -> Option<Value>),
    GroupPartition(fn(&PartitionLag) -> Option<Value>),
    ZooKeeperPartition(fn(&PartitionLag) -> Option<Value>),
}

impl Family {
    pub const fn new(name: &'static str, help: &'static str, source: Source) -> Self {
        let per_partition = matches!(
            source,
            Source::Partition(_)
                | Source::GroupPartition(_)
                | Source::SharePartition(_)
                | Source::ZooKeeperPartition(_)
        );
        Self {
            name,
            help,
            detail: if per_partition { Detail::Trouble } else { Detail::Topic },
            source,
            own_labels: None,
            is_spare: None,
            is_rare: false,
        }
    }

    pub const fn labelled(self, labels: &'static [&'static str]) -> Self {
        Self { own_labels: Some(labels), ..self }
    }

    pub const fn spare_if(self, is_spare: fn(&TopicLag) -> bool) -> Self {
        Self { is_spare: Some(is_spare), ..self }
    }

    pub const fn rare(self) -> Self {
        Self { is_rare: true, ..self }
    }

    pub const fn shown_from(self, detail: Detail) -> Self {
        Self { detail, ..self }
    }

    /// In alphabetical order, as kafka_exporter prints them.
    pub fn labels(&self) -> &'static [&'static str] {
        self.own_labels.unwrap_or(match self.source {
            Source::Topic(_) => &["topic"],
            Source::Partition(_) => &["partition", "topic"],
            Source::Group(_) => &["consumergroup"],
            Source::GroupTopic(_) => &["consumergroup", "topic"],
            Source::GroupPartition(_) | Source::ZooKeeperPartition(_) => &["consumergroup", "partition", "topic"],
            Source::ShareGroup(_) => &["sharegroup"],
            Source::SharePartition(_) => &["partition", "sharegroup", "topic"],
            _ => &[],
        })
    }

    pub fn header(&self) -> Header {
        Header { name: self.name, help: self.help, kind: self.kind(), labels: self.labels() }
    }

    pub fn kind(&self) -> &'static str {
        if self.name.ends_with("_total") { "counter" } else { "gauge" }
    }

    /// Writes the series of the cluster's `item`th topic or group. False when there is no more to write.
    pub fn write(&self, cluster: &ClusterView, item: usize, series: &mut impl Series) -> bool {
        let report = cluster.report.as_deref();
        let topic = || report?.topics.get(item);
        let share_group = || report?.share_groups.get(item);
        let group = || report?.groups.get(item).or_else(|| report?.absent_groups.get(item - report?.groups.len()));
        let written = match self.source {
            Source::Process(_) => None,
            Source::Counter(counter) => (item == 0).then(|| write_counter(counter(&cluster.counters), series)),
            Source::Cluster(value) => (item == 0).then(|| series.write(&[], value(report))),
            Source::ClusterSeries(write) => report.filter(|_| item == 0).map(|report| write(report, series)),
            Source::Topic(_) | Source::TopicSeries(_) | Source::Partition(_) => {
                topic().map(|topic| self.write_topic(topic, series))
            }
            Source::ShareGroup(_) | Source::SharePartition(_) => {
                share_group().map(|group| self.write_share_group(group, series))
            }
            Source::ZooKeeperPartition(_) => {
                let group = report.and_then(|report| report.groups_of(SourceKind::ZooKeeper).get(item));
                group.map(|group| self.write_group(group, series))
            }
            Source::Group(_) | Source::GroupSeries(_) | Source::GroupTopic(_) | Source::GroupPartition(_) => {
                group().map(|group| self.write_group(group, series))
            }
        };
        written.is_some()
    }

    fn write_topic(&self, topic: &Topic, series: &mut impl Series) {
        series.set_labels(&topic.labels);
        match self.source {
            _ if topic.is_borrowed => {}
            Source::Topic(value) => series.write(&[Text(&topic.name)], value(topic)),
            Source::TopicSeries(write) => write(topic, series),
            Source::Partition(value) => {
                let lines = (0..).zip(topic.partitions.iter().map(value));
                series.write_numbered(|partition| [partition, Text(&topic.name)], lines);
            }
            _ => {}
        }
    }

    fn write_share_group(&self, group: &Group, series: &mut impl Series) {
        series.set_labels(&group.labels);
        match self.source {
            Source::ShareGroup(value) => series.write(&[Text(&group.name)], value(group)),
            Source::SharePartition(value) => {
                for topic in group.commits.iter().flatten() {
                    let lines = topic.commits.iter().map(|commit| (commit.partition, value(commit)));
                    series.write_numbered(|partition| [partition, Text(&group.name), Text(&topic.topic)], lines);
                }
            }
            _ => {}
        }
    }

    fn write_group(&self, group: &GroupReport, series: &mut impl Series) {
        let is_spare = self.is_spare.filter(|_| series.detail() == Detail::Trouble);
        let topics = if self.is_rare { group.topics_of_note() } else { &group.topics };
        let topics = topics.iter().filter(|lag| is_spare.is_none_or(|is_spare| !is_spare(lag)));
        series.begin_group(group);
        match self.source {
            Source::Group(value) => series.write(&[Text(&group.name)], value(group)),
            Source::GroupSeries(write) => write(group, series),
            Source::GroupTopic(value) => series.write_topics(&group.name, topics, value),
            Source::GroupPartition(value) | Source::ZooKeeperPartition(value) => {
                for lag in topics {
                    series.set_labels(&lag.labels);
                    let lines = lag.partitions.iter().map(|partition| (partition.partition, value(partition)));
                    series.write_numbered(|partition| [Text(&group.name), partition, Text(&lag.topic)], lines);
                }
            }
            _ => {}
        }
    }
}

fn write_counter(counter: &dyn Collector, series: &mut dyn Series) {
    for family in counter.collect() {
        let mut lines: Vec<(Vec<&str>, f64)> = family
            .get_metric()
            .iter()
            .map(|metric| {
                (metric.get_label().iter().map(|label| label.value()).collect(), metric.get_counter().get_value())
            })
            .collect();
        lines.sort_by(|a, b| a.0.cmp(&b.0));
        for (labels, count) in lines {
            series.write(&labels.into_iter().map(Text).collect::<Vec<_>>(), Some(Value::Whole(count as i64)));
        }
    }
}
