//! The subscriptions and assignments of classic consumers.
//!
//! Brokers pass these bytes on unchecked, so they may be anything. Every version starts with the same fields.

use super::wire::{Decoded, Reader};
use crate::model::{Description, GroupState, GroupType, Member, Name};

/// Describes a classic group from its members, each with the bytes of its subscription and its assignment.
pub fn describe(protocol: &str, state: GroupState, members: Vec<(Member, &[u8], &[u8])>) -> Description {
    // Connect workers and Schema Registry put other things in the same fields.
    let mut decoded = protocol == "consumer";
    let mut asked_for = Vec::new();
    let members = members.into_iter().map(|(mut member, subscribed, assigned)| {
        if decoded && let Some((topics, partitions)) = subscription(subscribed).zip(assignment(assigned)) {
            asked_for.extend(topics);
            member.assignment = partitions;
        } else {
            decoded = false;
        }
        member
    });
    let members = members.collect();
    let description = Description::of_consumers(GroupType::Classic, state, members, asked_for);
    Description { subscribed: description.subscribed.filter(|_| decoded), ..description }.with_protocol(protocol)
}

fn subscription(bytes: &[u8]) -> Option<Vec<Name>> {
    versioned_array(bytes, |reader| Ok(reader.text()?.into()))
}

fn assignment(bytes: &[u8]) -> Option<Vec<(Name, Vec<i32>)>> {
    versioned_array(bytes, |reader| Ok((reader.text()?.into(), reader.values(Reader::i32)?)))
}

fn versioned_array<T>(bytes: &[u8], item: fn(&mut Reader<'_>) -> Decoded<T>) -> Option<Vec<T>> {
    // A member that is waiting for its assignment has no bytes at all.
    if bytes.is_empty() {
        return Some(Vec::new());
    }
    let mut reader = Reader::new(bytes, false);
    reader.i16().and_then(|_version| reader.values(item)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ASSIGNMENT: &[u8] = b"\0\x03\0\0\0\x01\0\x06orders\0\0\0\x02\0\0\0\0\0\0\0\x07";

    #[test]
    fn reads_the_leading_fields_and_ignores_later_ones() {
        let with_user_data = [ASSIGNMENT, b"\0\0\0\x02hi"].concat();
        assert_eq!(assignment(&with_user_data), Some(vec![("orders".into(), vec![0, 7])]));
        assert_eq!(subscription(b"\0\0\0\0\0\x02\0\x01a\0\x01b\xff\xff\xff\xff"), Some(vec!["a".into(), "b".into()]));
    }

    #[test]
    fn no_bytes_mean_no_partitions() {
        assert_eq!(assignment(b""), Some(vec![]));
    }

    #[test]
    fn truncated_bytes_and_false_lengths_are_refused() {
        for length in 1..ASSIGNMENT.len() {
            assert_eq!(assignment(&ASSIGNMENT[..length]), None, "{length} bytes");
        }
        assert_eq!(assignment(b"\0\0\x7f\xff\xff\xff\0\x01a\x7f\xff\xff\xff"), None);
    }

    #[test]
    fn corrupt_bytes_never_decode_to_more_than_they_hold() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut bytes = ASSIGNMENT.to_vec();
            for _ in 0..random.usize(1..4) {
                bytes[random.usize(..ASSIGNMENT.len())] = random.u8(..);
            }
            let decoded = assignment(&bytes).unwrap_or_default();
            let size: usize = decoded.iter().map(|(topic, partitions)| topic.len() + 4 * partitions.len()).sum();
            assert!(size < bytes.len());
        }
    }
}
