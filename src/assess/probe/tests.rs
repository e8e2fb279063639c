use super::*;

/// What one broker does in one second. A time of `None` is a failure, or a record that never comes back.
#[derive(Clone, Copy)]
struct Conduct {
    answers: bool,
    leads: bool,
    produce: Option<Millis>,
    fetch: Option<Millis>,
    commit: Option<Millis>,
}

const WELL: Conduct = Conduct { answers: true, leads: true, produce: Some(5), fetch: Some(5), commit: Some(5) };
const STALLED: Conduct = Conduct { produce: None, commit: None, ..WELL };
const AWAY: Conduct = Conduct { answers: false, leads: false, ..STALLED };

/// Each problem that is named in two minutes, with the second in which it first is.
fn named(conduct: impl Fn(BrokerId, i64) -> Conduct) -> Vec<(BrokerId, Problem, i64)> {
    let (mut probe, mut named) = (Probe::new(1000), BTreeMap::new());
    probe.learn_brokers(&[0, 1, 2], Moment(0));
    for second in 0..120 {
        let now = Moment(1000 * second);
        let leader = |id: BrokerId| Some(if conduct(id, second).leads { id } else { (id + 1) % 3 });
        let layout = Layout { brokers: vec![0, 1, 2], topic_id: 1, leaders: (0..3).map(leader).collect() };
        for id in 0..3 {
            let Conduct { answers, leads, produce, fetch, commit } = conduct(id, second);
            probe.learn_layout(id, answers.then(|| layout.clone()), now);
            if answers {
                probe.commit(id, commit, now);
            }
            if leads {
                let fetched = fetch.unwrap_or(0);
                let number = probe.send(id, id, now + -(fetched + produce.unwrap_or(0)));
                match produce {
                    None => probe.fail(number, now),
                    Some(_) => probe.acknowledge(number, now + -fetched),
                }
                fetch.into_iter().for_each(|_| probe.receive(number, now));
            }
        }
        for Standing { broker, problems, .. } in probe.judge(now) {
            problems.into_iter().for_each(|problem| _ = named.entry((broker, problem)).or_insert(second));
        }
    }
    named.into_iter().map(|((broker, problem), second)| (broker, problem, second)).collect()
}

#[test]
fn a_lasting_fault_names_its_broker_and_a_short_one_nobody() {
    for (fault, problem, second) in [
        (Conduct { produce: Some(1500), ..WELL }, Problem::Produce, 30),
        (Conduct { produce: None, ..WELL }, Problem::Produce, 30),
        (Conduct { fetch: Some(1500), ..WELL }, Problem::Fetch, 30),
        (Conduct { fetch: None, ..WELL }, Problem::Fetch, 32),
        (Conduct { commit: None, ..WELL }, Problem::Commit, 30),
    ] {
        assert_eq!(named(|id, at| if id == 1 && at >= 10 { fault } else { WELL }), [(1, problem, second)]);
        assert_eq!(named(|id, at| if id == 1 && (10..28).contains(&at) { fault } else { WELL }), []);
        assert_eq!(named(|id, at| if id == 1 && at % 5 == 0 { fault } else { WELL }), []);
    }
}

#[test]
fn a_frozen_broker_is_named_and_not_those_that_wait_for_it() {
    let frozen = named(|id, at| match (id, at) {
        (1, 10..19) => Conduct { leads: true, ..AWAY },
        (1, 19..) => AWAY,
        (_, 10..50) => STALLED,
        _ => WELL,
    });
    assert_eq!(frozen, [(1, Problem::Unreachable, 30)]);
}

#[test]
fn a_broker_that_hands_over_first_is_not_named_and_does_not_excuse_others_for_good() {
    let conduct = |id, at| match (id, at) {
        (1, 10..12) => Conduct { leads: true, ..AWAY },
        (1, 12..) => AWAY,
        (2, 20..) => Conduct { commit: None, ..WELL },
        _ => WELL,
    };
    assert_eq!(named(conduct), [(2, Problem::Commit, 75)]);
}

#[test]
fn nobody_is_named_while_the_probe_reaches_no_broker() {
    assert_eq!(named(|_, at| if (10..80).contains(&at) { Conduct { leads: true, ..AWAY } } else { WELL }), []);
}

#[test]
fn a_record_is_lost_only_if_it_was_acknowledged_and_a_later_one_has_come_back() {
    let mut probe = Probe::new(1000);
    let [late, lost, failed, overtaken] = [0, 1, 1, 1].map(|partition| probe.send(partition, partition, Moment(0)));
    [late, lost].into_iter().for_each(|number| probe.acknowledge(number, Moment(5)));
    probe.fail(failed, Moment(5));
    let later = probe.send(1, 1, Moment(10));
    probe.acknowledge(overtaken, Moment(12));
    probe.take_outcomes();
    probe.receive(later, Moment(20));
    probe.acknowledge(later, Moment(21));
    for number in [overtaken, overtaken, late] {
        probe.receive(number, Moment(3_600_000));
    }
    use Outcome::{Acknowledged, Late, Lost, Received};
    let hour = Received(3_600_000);
    let expected = [(1, Received(10)), (1, Lost), (1, Acknowledged(11)), (1, hour), (1, Late), (0, hour), (0, Late)];
    assert_eq!(probe.take_outcomes(), expected);
}
