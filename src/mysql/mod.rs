//! History in MySQL: a row for each group and topic, in a table that existing reports read.

mod queue;
mod rows;

use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, Opts, TxOpts};

pub use self::queue::Writer;
pub use self::rows::Sample;
use crate::config::Secret;

const CREATE: &str = "CREATE TABLE IF NOT EXISTS kafka_consumers_offset_monitor (
    sys_time DATETIME NOT NULL,
    kafka_topic VARCHAR(249) NOT NULL,
    consumer_group_id VARCHAR(1000) NOT NULL,
    topic_offset BIGINT NOT NULL,
    consumer_group_offset BIGINT NOT NULL,
    difference BIGINT NOT NULL,
    topic_state VARCHAR(16) NOT NULL,
    KEY by_time (sys_time)
) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin";

const INSERT: &str = "INSERT INTO kafka_consumers_offset_monitor
    (sys_time, kafka_topic, consumer_group_id, topic_offset, consumer_group_offset, difference, topic_state)
    VALUES (?, ?, ?, ?, ?, ?, ?)";

/// Without the strict mode, a name that does not fit would be stored cut short.
const SESSION: &str = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES'";

/// The lock makes it wait for a transaction that the server is still committing.
const IS_STORED: &str = "SELECT 1 FROM kafka_consumers_offset_monitor
    WHERE sys_time = ? AND kafka_topic = ? AND consumer_group_id = ? LIMIT 1 LOCK IN SHARE MODE";

/// No right to SELECT from the table, or from a column of it.
const SELECT_DENIED: [u16; 2] = [1142, 1143];

const NO_SUCH_TABLE: u16 = 1146;

/// A duplicate key, a number out of range, and three ways for text not to fit. Trying again cannot help.
const UNFIT_ROW: [u16; 5] = [1062, 1264, 1265, 1366, 1406];

/// For each step, so that a large sample on a slow link still gets through.
const TIMEOUT: Duration = Duration::from_secs(20);

pub struct Database(Opts);

/// The rows that the table would not take, and why it refused the last.
pub type Refused = Option<(usize, String)>;

/// A commit that was sent and not answered, so that the sample may be stored or not.
pub struct Doubt {
    /// The index of a row that the table took.
    row: usize,
    refused: Refused,
}

impl Database {
    /// Contacts nothing.
    pub fn new(url: &Secret) -> Result<Self, String> {
        // The library's message may quote the URL.
        let options = Opts::from_url(url.reveal().trim()).ok().filter(|options| options.db_name().is_some());
        let wrong = "mysql.url should look like mysql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded";
        // Otherwise it would leave TCP for a socket file that the server names.
        options
            .map(|options| Self(mysql_async::OptsBuilder::from_opts(options).prefer_socket(false).into()))
            .ok_or(wrong.into())
    }

    /// In one transaction. To try again without storing the sample twice, pass the same `doubt`.
    pub async fn write(&self, sample: &Sample, doubt: &mut Option<Doubt>) -> Result<Refused, String> {
        self.try_to_write(sample, doubt).await.map_err(|error| {
            format!("cannot write to MySQL at {}:{}: {error}", self.0.ip_or_hostname(), self.0.tcp_port())
        })
    }

    async fn try_to_write(&self, sample: &Sample, doubt: &mut Option<Doubt>) -> Result<Refused, Error> {
        let mut connection = timely(Conn::new(self.0.clone())).await?;
        timely(connection.query_drop(SESSION)).await?;
        if let Some((row, refused)) =
            doubt.as_ref().and_then(|doubt| Some((sample.rows.get(doubt.row)?, &doubt.refused)))
        {
            match timely(connection.exec_first::<u8, _, _>(IS_STORED, (&sample.time, &*row.topic, &*row.group))).await {
                Ok(Some(_)) => return Ok(refused.clone()),
                Err(Error::Server(error)) if SELECT_DENIED.contains(&error.code) => {
                    let cause = "MySQL did not confirm a write; grant SELECT, so that lagscope can check whether the rows are stored";
                    return Ok(Some((sample.rows.len(), cause.into())));
                }
                outcome => outcome.map(|_| *doubt = None)?,
            }
        }
        // Asking to create a table that exists would need a right that is otherwise of no use.
        let insert = match timely(connection.prep(INSERT)).await {
            Err(Error::Server(error)) if error.code == NO_SUCH_TABLE => {
                timely(connection.query_drop(CREATE)).await?;
                timely(connection.prep(INSERT)).await?
            }
            prepared => prepared?,
        };
        let mut transaction = timely(connection.start_transaction(TxOpts::default())).await?;
        let mut refused: Refused = None;
        let mut taken = None;
        for (index, row) in sample.rows.iter().enumerate() {
            let values = (&sample.time, &*row.topic, &*row.group, row.end, row.commit, row.lag, row.state);
            match timely(transaction.exec_drop(&insert, values)).await {
                Err(Error::Server(error)) if UNFIT_ROW.contains(&error.code) => {
                    refused = Some((
                        refused.map_or(1, |(count, _)| count + 1),
                        format!("it refuses a row of group {:?}: {}", row.group, error.message),
                    ));
                }
                outcome => taken = outcome.map(|()| Some(index))?,
            }
        }
        *doubt = taken.map(|row| Doubt { row, refused: refused.clone() });
        timely(transaction.commit()).await?;
        drop(timely(connection.disconnect()).await);
        Ok(refused)
    }
}

async fn timely<T>(step: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(TIMEOUT, step)
        .await
        .unwrap_or_else(|_| Err(std::io::Error::from(std::io::ErrorKind::TimedOut).into()))
}
