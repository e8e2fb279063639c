use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

pub struct Page {
    pub text: String,
    pub samples: Vec<Sample>,
}

impl Page {
    pub fn parse(text: String) -> Self {
        let lines = text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
        let mut seen = BTreeSet::new();
        let samples = lines.map(|(series, value)| {
            assert!(seen.insert(series), "{series} is on the page twice");
            let (name, labels) = parse_series(series);
            Sample { name, labels, value: value.parse().unwrap() }
        });
        Self { samples: samples.collect(), text }
    }

    /// The lines about groups, topics and brokers. Ages and sizes differ with the moment of the scrape, so they lack a value.
    pub fn about_kafka(&self) -> Vec<String> {
        let prefixes = ["kafka_consumergroup", "kafka_topic", "kafka_broker"];
        let lines = self.text.lines().filter(|line| prefixes.iter().any(|prefix| line.starts_with(prefix)));
        lines
            .map(|line| {
                if line.contains("_seconds{") || line.contains("_bytes{") {
                    line.rsplit_once(' ').unwrap().0
                } else {
                    line
                }
                .to_owned()
            })
            .collect()
    }

    /// The samples that fit `name{label="value"}`. A name ending in `*` is a prefix, and `group_` is short for
    /// `kafka_consumergroup_`.
    pub fn select(&self, selector: &str) -> Vec<&Sample> {
        let (mut name, labels) = parse_series(selector);
        if let Some(rest) = name.strip_prefix("group_") {
            name = format!("kafka_consumergroup_{rest}");
        }
        let named = |sample: &Sample| {
            name.strip_suffix('*').map_or(sample.name == name, |prefix| sample.name.starts_with(prefix))
        };
        self.samples
            .iter()
            .filter(|sample| named(sample) && labels.iter().all(|(key, value)| sample.labels.get(key) == Some(value)))
            .collect()
    }

    #[track_caller]
    pub fn value(&self, selector: &str) -> f64 {
        match self.select(selector)[..] {
            [sample] => sample.value,
            ref found => panic!("{selector} should be one series, not {found:?}"),
        }
    }

    /// Each line is a selector and then a value, `>N`, `absent`, or `xN` for a number of series.
    pub fn check(&self, expectations: &str) -> Result<(), String> {
        for line in expectations.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (selector, expected) = line.rsplit_once(' ').unwrap();
            let found = self.select(selector);
            let met = match (expected, expected.split_at(1), &found[..]) {
                ("absent", _, found) => found.is_empty(),
                (_, ("x", count), found) => found.len() == count.parse::<usize>().unwrap(),
                (_, (">", least), [sample]) => sample.value > least.parse().unwrap(),
                (_, _, [sample]) => sample.value == expected.parse::<f64>().unwrap(),
                _ => false,
            };
            if !met {
                let family = self.select(selector.split('{').next().unwrap());
                return Err(format!("expected {line}; the family has {:#?}", &family[..family.len().min(12)]));
            }
        }
        Ok(())
    }

    #[track_caller]
    pub fn assert(&self, expectations: &str) {
        if let Err(miss) = self.check(expectations) {
            panic!("{miss}");
        }
    }
}

fn parse_series(series: &str) -> (String, BTreeMap<String, String>) {
    let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
    let mut labels = BTreeMap::new();
    while let Some((label, quoted)) = rest.split_once("=\"") {
        let (mut value, mut chars) = (String::new(), quoted.chars());
        loop {
            match chars.next().unwrap() {
                '"' => break,
                '\\' => value.push(chars.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped }).unwrap()),
                plain => value.push(plain),
            }
        }
        labels.insert(label.trim_start_matches(',').to_owned(), value);
        rest = chars.as_str();
    }
    (name.to_owned(), labels)
}
