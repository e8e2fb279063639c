//! The metrics page, in Prometheus's text format.
//!
//! Series are written straight from the reports, a piece at a time, so a large page never sits in memory.

mod applications;
mod families;
mod family;
mod groups;
#[cfg(test)]
mod million;
pub mod otlp;
mod selection;
mod series;
mod spelling;
#[cfg(test)]
mod storm;
mod text;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use self::family::{Family, Source};
pub use self::selection::Selection;
use self::text::Lines;
use crate::collect::{Cluster, Counters};
use crate::model::Report;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

const PIECE_BYTES: usize = 96 * 1024;

pub struct ClusterView {
    pub labels: BTreeMap<String, String>,
    /// `None` if none came in time.
    pub report: Option<Arc<Report>>,
    pub counters: Counters,
}

impl ClusterView {
    /// With a report within `wait`, if that is shorter than the usual timeout.
    pub async fn of(cluster: &Cluster, wait: Option<Duration>) -> Self {
        let report = cluster.cache.report(wait).await;
        Self { labels: cluster.labels.clone(), report, counters: cluster.counters.clone() }
    }
}

/// Yields the page in pieces.
pub struct Page {
    clusters: Vec<ClusterView>,
    selection: Arc<Selection>,
    /// One past the table's families are those of the registry.
    family: usize,
    cluster: usize,
    /// The next topic or group of the current cluster.
    item: usize,
    header_written: bool,
}

impl Page {
    pub fn new(clusters: Vec<ClusterView>, selection: Arc<Selection>) -> Self {
        Self { clusters, selection, family: 0, cluster: 0, item: 0, header_written: false }
    }

    /// Writes on in the current family until the piece is full or a cluster's series end.
    fn advance(&mut self, piece: &mut Vec<u8>) {
        let detail = self.selection.detail();
        match (self.selection.families.get(self.family), self.clusters.get(self.cluster)) {
            (None, _) => self.write_registered(piece),
            (Some(family @ Family { source: Source::Process(write), .. }), _) => {
                write(&mut Lines::new(piece, family.header(), &BTreeMap::new(), &mut self.header_written, detail));
            }
            (Some(family), Some(cluster)) => {
                let mut series = Lines::new(piece, family.header(), &cluster.labels, &mut self.header_written, detail);
                while family.write(cluster, self.item, &mut series) {
                    self.item += 1;
                    if series.bytes_written() >= PIECE_BYTES {
                        return;
                    }
                }
                self.cluster += 1;
                self.item = 0;
                return;
            }
            (Some(_), None) => {}
        }
        self.family += 1;
        self.cluster = 0;
        self.header_written = false;
    }

    fn write_registered(&self, piece: &mut Vec<u8>) {
        match prometheus::TextEncoder::new().encode_to_string(&self.selection.registered()) {
            Ok(text) => piece.extend_from_slice(text.as_bytes()),
            Err(error) => tracing::debug!("cannot write the process metrics: {error}"),
        }
    }
}

impl Iterator for Page {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let mut piece = Vec::with_capacity(PIECE_BYTES + PIECE_BYTES / 4);
        while self.family <= self.selection.families.len() && piece.len() < PIECE_BYTES {
            self.advance(&mut piece);
        }
        (!piece.is_empty()).then_some(piece)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Detail;
    use crate::model::{Broker, Partition, Topic};

    fn cluster(labels: &[(&str, &str)], report: Option<Report>) -> ClusterView {
        let labels = labels.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        ClusterView { labels, report: report.map(Arc::new), counters: Counters::new().unwrap() }
    }

    fn with_topics(count: usize) -> Option<Report> {
        let topic = |number| Topic::new(format!("t{number:05}").into(), vec![Partition::default()]);
        let brokers = vec![Broker { id: 1, address: "a:1".into() }];
        Some(Report { brokers, topics: (0..count).map(topic).collect(), ..Report::default() })
    }

    fn text(clusters: Vec<ClusterView>) -> String {
        String::from_utf8(Page::new(clusters, Selection::of_detail(Detail::Full).into()).flatten().collect()).unwrap()
    }

    #[test]
    fn a_family_that_spans_pieces_and_clusters_is_one_block() {
        let page =
            text(vec![cluster(&[("cluster", "a")], with_topics(3000)), cluster(&[("cluster", "b")], with_topics(2))]);
        assert!(page.len() > 3 * PIECE_BYTES);
        let block: Vec<&str> = page
            .lines()
            .skip_while(|line| *line != "# TYPE kafka_topic_partitions gauge")
            .skip(1)
            .take_while(|line| !line.starts_with('#'))
            .collect();
        assert_eq!(block.len(), 3002);
        assert!(block.is_sorted_by(|a, b| a < b));
        assert_eq!(page.matches("# TYPE kafka_topic_partitions ").count(), 1);
    }

    #[test]
    fn each_partitions_line_has_its_own_number_and_the_same_escaped_labels() {
        let ends = (0..12).map(|number| [9, 10, 11].contains(&number).then_some(number * 100));
        let topic = Topic::new("a\"9".into(), ends.map(|end| Partition { end, ..Partition::default() }).collect());
        let report = with_topics(0).map(|report| Report { topics: vec![topic], ..report });
        let page = text(vec![cluster(&[("env", "9\n")], report)]);
        let lines: Vec<&str> =
            page.lines().filter_map(|line| line.strip_prefix("kafka_topic_partition_current_offset")).collect();
        assert_eq!(
            lines,
            [
                r#"{env="9\n",partition="9",topic="a\"9"} 900"#,
                r#"{env="9\n",partition="10",topic="a\"9"} 1000"#,
                r#"{env="9\n",partition="11",topic="a\"9"} 1100"#,
            ]
        );
    }

    #[test]
    fn a_late_cluster_is_incomplete_and_neither_up_nor_down() {
        let page = text(vec![cluster(&[("env", "a\"b\\c\nd")], None)]);
        assert!(page.contains("lagscope_collection_complete{env=\"a\\\"b\\\\c\\nd\"} 0\n"));
        assert!(!page.contains("kafka_up"));
    }

    #[test]
    fn a_familys_own_label_displaces_a_constant_one() {
        let page = text(vec![cluster(&[("stage", "prod")], with_topics(0))]);
        assert!(page.contains("kafka_up{stage=\"prod\"} 1\n"));
        assert!(page.contains("lagscope_errors_total{stage=\"metadata\"} 0\n"));
    }
}
