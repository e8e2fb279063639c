//! Offsets of logs and of groups.

use super::{Named, status};
use crate::kafka::wire::{Decoded, Reader};
use crate::model::{Commit, Error, LeaderEpoch, Stamped, TopicCommits};

/// Calls `each` with every topic, partition and answer.
pub fn log_offsets(
    reader: &mut Reader<'_>,
    mut each: impl FnMut(&str, i32, Result<Option<Stamped>, Error>),
) -> Decoded<()> {
    reader.structures(|reader| {
        let topic = reader.text()?;
        reader.structures(|reader| {
            let (partition, outcome, stamp, offset, _epoch) =
                (reader.i32()?, status(reader)?, reader.i64()?, reader.i64()?, reader.i32()?);
            each(topic, partition, outcome.map(|()| (offset >= 0).then_some(Stamped { offset, stamp: stamp.max(-1) })));
            Ok(())
        })?;
        Ok(())
    })?;
    Ok(())
}

/// Before version 8 a reply is about one group, and does not name it.
pub fn commits<'a>(reader: &mut Reader<'a>, version: i16) -> Decoded<Named<'a, Vec<TopicCommits>>> {
    let group = |reader: &mut Reader<'a>| {
        let name = if version >= 8 { reader.text()? } else { "" };
        let topics = reader.structures(|reader| {
            let topic = reader.text()?.into();
            let commits = reader.some_structures(|reader| {
                let (partition, offset, epoch, metadata) =
                    (reader.i32()?, reader.i64()?, reader.i32()?, reader.text()?);
                let commit = Commit::new(partition, offset, reader.i16()? == 0);
                Ok(commit.map(|commit| commit.sent_with(LeaderEpoch(epoch), !metadata.is_empty())))
            })?;
            Ok(TopicCommits { topic, commits })
        })?;
        Ok((name, status(reader)?.map(|()| topics)))
    };
    if version >= 8 { reader.structures(group) } else { Ok(vec![group(reader)?]) }
}

/// DescribeShareGroupOffsets, which has the lag from version 1 on.
pub fn share_offsets<'a>(reader: &mut Reader<'a>, version: i16) -> Decoded<Named<'a, Vec<TopicCommits>>> {
    reader.structures(|reader| {
        let name = reader.text()?;
        let topics = reader.structures(|reader| {
            let (topic, _id) = (reader.text()?.into(), reader.skip(16)?);
            let commits = reader.some_structures(|reader| {
                let (partition, start, _epoch) = (reader.i32()?, reader.i64()?, reader.i32()?);
                let lag = if version >= 1 { reader.i64()? } else { -1 };
                let (read, _message) = (reader.i16()? == 0, reader.text()?);
                Ok(Commit::new(partition, start, read).map(|commit| commit.with_share_lag(read.then_some(lag))))
            })?;
            Ok(TopicCommits { topic, commits })
        })?;
        let (outcome, _message) = (status(reader)?, reader.text()?);
        Ok((name, outcome.map(|()| topics)))
    })
}
