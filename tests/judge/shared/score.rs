//! Holds the shared causes in random scenarios against the truth. `SIMULATOR_SEEDS=0..5000` chooses other seeds.

use std::collections::{BTreeMap, BTreeSet};

use lagscope::model::{GroupReport, Level};

use super::cluster::Watcher;
use super::scenario::{LENGTH, Scenario, SharedFault};
use super::shared;

/// In seconds.
const MOST_DELAY: i64 = 30;
const TOGETHER: i64 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Judged {
    Right,
    /// It was one cause, without the name of its culprit.
    Unnamed,
    NotFound,
    WrongCulprit,
}

/// What was said of one group while somebody should have heard of it.
#[derive(Default)]
struct Heard {
    first: Option<Option<String>>,
    causes: BTreeSet<String>,
    /// In seconds.
    time_in_a_cause: i64,
    is_alone_at_the_end: bool,
}

fn calls(group: &GroupReport) -> bool {
    group.verdict.alert.is_some_and(|alert| alert.level > Level::Inform)
}

/// The shards take turns, as Prometheus spreads its scrapes.
fn watch(scenario: &mut Scenario, shards: usize) -> Vec<Heard> {
    let mut watchers: Vec<Watcher> = (0..shards).map(|index| Watcher::shard(index, shards)).collect();
    let mut all: Vec<Heard> = scenario.cluster.apps.iter().map(|_| Heard::default()).collect();
    let interval = scenario.scrape_every;
    for second in 0..LENGTH {
        scenario.tick(second);
        for shard in (0..shards).filter(|&shard| second % interval == shard as i64 * interval / shards as i64) {
            for group in &watchers[shard].collect(&scenario.cluster, second).groups {
                all[group.name[1..].parse::<usize>().unwrap()].note(group, interval);
            }
            Watcher::tell(&mut watchers, shard);
        }
    }
    all
}

impl Heard {
    fn note(&mut self, group: &GroupReport, interval: i64) {
        self.is_alone_at_the_end = calls(group) && group.shared.is_none();
        if calls(group) {
            self.first.get_or_insert(shared(group));
            self.causes.extend(shared(group));
            self.time_in_a_cause += if group.shared.is_some() { interval } else { 0 };
        }
    }
}

#[derive(Default)]
struct Score {
    faults: BTreeMap<(SharedFault, Judged), usize>,
    /// The affected groups that called, and those of them that first did so alone.
    called: usize,
    called_alone: usize,
    lone: usize,
    /// Announced under a shared cause for longer than a page may wait.
    merged: usize,
    /// Those of them that did not begin together with others, by the manual's own definition.
    merged_from_afar: usize,
    /// The others of its cause have recovered, and it does not call by itself.
    lost: usize,
}

impl Score {
    fn add(&mut self, seed: u64, shards: usize) {
        let mut scenario = Scenario::new(seed);
        let heard = watch(&mut scenario, shards);
        let affected: Vec<&Heard> =
            scenario.affected.iter().map(|&app| &heard[app]).filter(|it| it.first.is_some()).collect();
        let (right, said) = (scenario.right_answer(), BTreeSet::from_iter(affected.iter().flat_map(|it| &it.causes)));
        let has_most =
            |cause: &str| 2 * affected.iter().filter(|it| it.causes.contains(cause)).count() > affected.len();
        let judged = match () {
            () if said.iter().any(|cause| **cause != right && !cause.starts_with("simultaneous")) => {
                Judged::WrongCulprit
            }
            () if has_most(&right) => Judged::Right,
            () if has_most("simultaneous several") => Judged::Unnamed,
            () => Judged::NotFound,
        };
        if affected.len() >= 3 {
            *self.faults.entry((scenario.fault, judged)).or_default() += 1;
            self.called += affected.len();
            self.called_alone += affected.iter().filter(|it| it.first == Some(None)).count();
            if judged != Judged::Right {
                println!("seed {seed}: {:?} of {} groups is {right}, and not {said:?}", scenario.fault, affected.len());
            }
        }
        let lone = scenario.lone_faults.iter().map(|deed| (deed, &heard[deed.app])).filter(|it| it.1.first.is_some());
        self.lone += lone.clone().count();
        let merged: Vec<_> = lone.filter(|(_, heard)| heard.time_in_a_cause > MOST_DELAY).collect();
        for (deed, heard) in &merged {
            let after = deed.during.start - scenario.during.start;
            let (doing, fault, causes) = (deed.doing, scenario.fault, &heard.causes);
            println!(
                "seed {seed}: {doing:?}, {after} s after {fault:?} of {}, was taken for {causes:?}",
                affected.len()
            );
            self.merged += 1;
            self.merged_from_afar += usize::from(scenario.onsets_within(TOGETHER, deed.during.start) < 3);
            // Three lone faults that never end stay one page, and so do those that are most of their cause.
            self.lost += usize::from(merged.len() < affected.len().min(3) && !heard.is_alone_at_the_end);
        }
    }

    fn share(&self, wanted: Judged) -> f64 {
        let count = |is_counted: &dyn Fn(Judged) -> bool| {
            self.faults.iter().filter(|it| is_counted(it.0.1)).map(|it| *it.1).sum::<usize>()
        };
        count(&|judged| judged == wanted) as f64 / count(&|_| true) as f64
    }
}

#[test]
fn shared_faults_are_named_and_lone_ones_stay_apart() {
    check("0..27", 1);
}

#[test]
fn three_shards_name_them_as_well() {
    check("0..9", 3);
}

fn check(usual_seeds: &str, shards: usize) {
    let seeds = std::env::var("SIMULATOR_SEEDS").unwrap_or(usual_seeds.into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut score = Score::default();
    (first.parse().unwrap()..end.parse().unwrap()).for_each(|seed| score.add(seed, shards));
    let Score { faults, called, called_alone, lone, merged, merged_from_afar, lost } = &score;
    println!(
        "{faults:?}\n{:.1}% right; {called_alone} of {called} groups first called alone",
        100.0 * score.share(Judged::Right)
    );
    println!("{merged} of {lone} lone faults were merged: {merged_from_afar} from afar, and {lost} for good");
    assert!(score.share(Judged::Right) >= 0.95 && 100 * merged_from_afar < *lone && *lost == 0);
}
