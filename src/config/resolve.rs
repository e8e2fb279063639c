//! Lays the flags over the file, fills in the defaults, and checks settings against each other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use tracing::Level;

use super::arguments::Given;
use super::connection::Sources;
use super::file::{self, File, Source};
use super::flags::Flags;
use super::rules::Rule;
use super::secrecy::first_secret;
use super::values::{Count, EngineChoice, ReadRecords, Secret, Switch};
use super::{
    Burrow, BurrowChanges, Cluster, Connection, Detail, Effort, Ensemble, Filter, Kerberos, Limits, ListenAddress, Log,
    LogFormat, Metrics, Mysql, Notifier, Pattern, PeerAddresses, Problem, Rules, Scope, Settings, Shard, State, Timing,
    WebSource, sections, sources,
};

/// Each cluster has a list of its rules.
const MAX_CLUSTERS_TIMES_RULES: usize = 1_000_000;
const UNLIMITED: usize = 1 << 20;
const TIMEOUTS: std::ops::RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(3600);

pub fn settings(flags: Flags, given: &Given, source: Option<&Source>) -> Result<Settings, String> {
    let file: File = source.map(Source::parse).transpose()?.unwrap_or_default();
    if file.clusters.len() * file.rules.len() > MAX_CLUSTERS_TIMES_RULES {
        return Err(format!(
            "the number of clusters times that of rules is over the limit of {MAX_CLUSTERS_TIMES_RULES}"
        ));
    }
    let misplaced = file.rules.iter().enumerate().find_map(|(index, rule)| Some((index, rule.misplaced_key()?)));
    if let Some((source, (index, (key, cause)))) = source.zip(misplaced) {
        return Err(format!("{}: {key} {cause}", source.place("rules", index, key)));
    }
    let unknown_capture =
        file.rules.iter().enumerate().find_map(|(index, rule)| Some((index, rule.unknown_capture()?)));
    if let Some((source, (index, capture))) = source.zip(unknown_capture) {
        let place = source.place("rules", index, "labels");
        return Err(format!(
            "{place}: neither group nor topic has a capture {capture:?}; write (?P<name>...) there, and $name or ${{name}} here"
        ));
    }
    let timing = timing(&flags, &file)?;
    let mut warnings = given.warnings.clone();
    if let Some(source) = source.filter(|source| source.is_blank()) {
        warnings.push(format!("{} is empty, so no setting comes from it", source.path.display()));
    }
    let clusters = clusters(&flags, &file, timing, &mut warnings).map_err(|(index, problem)| match source {
        Some(source) if !file.clusters.is_empty() && !given.contains(problem.flag) => {
            format!("{}: {}", source.place("clusters", index, problem.key), problem.message)
        }
        _ => format!("--{}: {}", problem.flag, problem.message),
    })?;
    for (section, in_use) in [
        ("tls", clusters.iter().any(|cluster| cluster.connection.login.tls.is_some())),
        ("sasl", clusters.iter().any(|cluster| cluster.connection.login.sasl.is_some())),
    ] {
        let switch = format!("{section}.enabled");
        if !in_use && !given.contains(&switch) && given.has_section(section) {
            warnings.push(format!("the --{section}.* flags do nothing without --{switch}"));
        }
    }

    let mut notifiers = source.map(|source| notifiers(source, &file)).transpose()?.unwrap_or_default();
    warnings.extend(notifiers.iter().flat_map(Notifier::warnings));
    if flags.notify_replica.is_some_and(|replica| replica.0 > 0) {
        notifiers.retain(|notifier| notifier.all_replicas);
    }

    let shard = flags.selection.shard.unwrap_or_default();
    let peers = peers(&flags, shard, &mut warnings).map_err(|cause| format!("--shard.peers: {cause}"))?;
    let verbosity = match flags.verbosity.map(|count| count.0) {
        None | Some(0) => None,
        Some(1) => Some(Level::DEBUG),
        Some(_) => Some(Level::TRACE),
    };
    let (web, log, burrow) = (flags.web.or(file.web), flags.log.or(file.log), flags.burrow.or(file.burrow));
    let limits = limits(&web)?;
    let metrics = flags.metrics.or(file.metrics);
    Ok(Settings {
        given: given.clone(),
        check_only: Switch::or(flags.config_check, false),
        config_file: flags.config_file,
        config_checksum: source.map(Source::checksum),
        config_is_blank: source.is_some_and(Source::is_blank),
        reload_by_request: Switch::or(web.enable_reload, false),
        external_url: web.external_url.map(|url| url.trim().trim_end_matches('/').into()),
        state: state(flags.state.or(file.state))?,
        notifiers,
        listen_address: web.listen_address.unwrap_or(ListenAddress { host: None, port: 9308 }),
        telemetry_path: web.telemetry_path.map_or_else(|| "/metrics".into(), |path| path.0),
        web_access: WebSource::new(web.config_file, &flags.server_tls)?,
        shard,
        peers,
        limits,
        metrics: Metrics {
            detail: metrics.detail.unwrap_or(Detail::Partition),
            // An empty one comes from a template with nothing to fill in.
            exclude: metrics.exclude.into_iter().filter(|pattern| !pattern.text().is_empty()).collect(),
        },
        timing,
        effort: Effort {
            lookups_per_second: flags.lag_seconds.or(file.lag_seconds).lookups_per_second.map_or(500, |count| count.0),
            read_records: flags.records.or(file.records).read != Some(ReadRecords::Never),
            read_sizes: Switch::or(metrics.sizes, true),
        },
        burrow: Burrow { changes: burrow_changes(burrow.read_only), allow_origin: burrow.allow_origin },
        log: Log {
            level: verbosity.or(log.level.map(|level| level.0)),
            format: log.format.unwrap_or(LogFormat::Text),
            client_library: Switch::or(flags.client_library_log, false),
        },
        mysql: mysql(flags.mysql.or(file.mysql), &clusters)?,
        otlp: flags.otlp.or(file.otlp),
        clusters,
        warnings,
    })
}

/// The flag is read as a secret, so that a password in it reaches no message.
fn peers(flags: &Flags, shard: Shard, warnings: &mut Vec<String>) -> Result<Option<PeerAddresses>, String> {
    let given = flags.selection.shard_peers.as_ref().filter(|text| !text.reveal().is_empty());
    let Some(peers) = given.map(|text| text.reveal().parse::<PeerAddresses>()).transpose()? else { return Ok(None) };
    peers.check(shard)?;
    if flags.selection.shard.is_none() {
        warnings.push("--shard.peers does nothing without --shard".into());
    }
    Ok(Some(peers).filter(|_| shard != Shard::default()))
}

fn burrow_changes(read_only: Option<Switch>) -> BurrowChanges {
    match read_only {
        None => BurrowChanges::Users,
        Some(Switch(true)) => BurrowChanges::Nobody,
        Some(Switch(false)) => BurrowChanges::Anybody,
    }
}

fn notifiers(source: &Source, file: &File) -> Result<Vec<Notifier>, String> {
    let labels: Vec<&str> = file.rules.iter().flat_map(|rule| rule.label_names()).collect();
    let mut notifiers = Vec::new();
    for (index, entry) in file.notify.iter().enumerate() {
        let notifier = entry.resolve(&notifiers, &labels);
        notifiers.push(notifier.map_err(|(key, cause)| format!("{}: {cause}", source.place("notify", index, key)))?);
    }
    Ok(notifiers)
}

fn state(given: sections::State) -> Result<State, String> {
    let max_size = given.max_size.unwrap_or(ByteSize::mib(256));
    if max_size < ByteSize::mib(1) {
        return Err("state.max-size must be 1MiB or more".into());
    }
    let of_systemd = || std::env::split_paths(&std::env::var_os("STATE_DIRECTORY")?).next();
    Ok(State {
        dir: given.dir.or_else(of_systemd).filter(|dir| !dir.as_os_str().is_empty()),
        retention: given.retention.map_or(30 * 24 * 3_600_000, |span| span.0),
        max_bytes: max_size.as_u64(),
    })
}

fn limits(web: &sections::Web) -> Result<Limits, String> {
    let client_timeout = web.client_timeout.map_or(Duration::from_secs(90), |timeout| timeout.0);
    if !TIMEOUTS.contains(&client_timeout) {
        return Err("web.client-timeout must be between 100ms and 1h".into());
    }
    let limit = |given: Option<Count>, default: usize| {
        given.map_or(default, |count| if count.0 == 0 { UNLIMITED } else { (count.0 as usize).min(UNLIMITED) })
    };
    Ok(Limits { connections: limit(web.max_connections, 512), requests: limit(web.max_requests, 128), client_timeout })
}

fn mysql(given: sections::Mysql, clusters: &[Cluster]) -> Result<Option<Mysql>, String> {
    if let Some(name) = given.cluster.as_ref().filter(|&name| clusters.iter().all(|cluster| cluster.name != *name)) {
        return Err(format!("mysql.cluster: there is no cluster {name:?}"));
    }
    let url = first_secret([(&given.url, &given.url_file)].into_iter())
        .map_err(|cause| format!("mysql.url_file: {cause}"))?;
    let interval = Duration::from_millis(given.interval.map_or(300_000, |span| span.0 as u64));
    Ok(url.map(|url| Mysql { url, interval, cluster: given.cluster }))
}

fn timing(flags: &Flags, file: &File) -> Result<Timing, String> {
    let collect = flags.collect.clone().or(file.collect.clone());
    let timeout = collect.timeout.map_or(Duration::from_secs(8), |timeout| timeout.0);
    if !TIMEOUTS.contains(&timeout) {
        return Err("collect.timeout must be between 100ms and 1h".into());
    }
    Ok(Timing {
        cache_ttl: flags.cache.clone().or(file.cache.clone()).ttl.map_or(Duration::from_secs(5), |ttl| ttl.0),
        timeout,
        max_idle: Some(collect.max_idle.map_or(Duration::from_secs(30), |idle| idle.0)).filter(|idle| !idle.is_zero()),
    })
}

/// On failure, also gives the position of the cluster at fault.
fn clusters(
    flags: &Flags,
    file: &File,
    timing: Timing,
    warnings: &mut Vec<String>,
) -> Result<Vec<Cluster>, (usize, Problem)> {
    let implicit = [file::Cluster::default()];
    let entries = if file.clusters.is_empty() { &implicit } else { file.clusters.as_slice() };
    let mut clusters: Vec<Cluster> = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let mut cluster = cluster(flags, file, entry.clone(), timing, warnings).map_err(|problem| (index, problem))?;
        if entries.len() > 1 {
            check_among_others(flags, entry, &cluster, &clusters).map_err(|problem| (index, problem))?;
            cluster.labels.insert("cluster".into(), cluster.name.clone());
        }
        if let Some(name) = cluster.rules.label_names().find(|&name| cluster.labels.contains_key(name)) {
            let message = format!("a rule gives the label {name:?} too; keep it in one place");
            return Err((index, Problem::new("kafka.labels", "labels", message)));
        }
        clusters.push(cluster);
    }
    sources::share_among(&mut clusters);
    Ok(clusters)
}

fn check_among_others(
    flags: &Flags,
    entry: &file::Cluster,
    cluster: &Cluster,
    others: &[Cluster],
) -> Result<(), Problem> {
    let identity =
        |cluster: &Cluster| Some(Kerberos { service_name: String::new(), ..cluster.connection.kerberos()?.clone() });
    let (kerberos, other_kerberos) = (identity(cluster), others.iter().find_map(identity));
    Err(if !flags.kafka.servers.is_empty() {
        Problem::new("kafka.server", "servers", "the file has several clusters; give each its servers there")
    } else if let Some(flag) = flags.sources.any_given() {
        Problem::new(flag, "", "the file has several clusters; give each its sources there")
    } else if entry.name.is_none() {
        Problem::new("", "name", "each of several clusters needs a name")
    } else if others.iter().any(|other| other.name.eq_ignore_ascii_case(&cluster.name)) {
        Problem::new("", "name", format!("another cluster is already called {:?}", cluster.name))
    } else if cluster.labels.contains_key("cluster") {
        Problem::new("kafka.labels", "labels.cluster", "with several clusters, this label holds the cluster's name")
    } else if kerberos.zip(other_kerberos).is_some_and(|(ours, theirs)| ours != theirs) {
        Problem::new("", "sasl", "all clusters must share one Kerberos configuration, principal and keytab")
    } else {
        return Ok(());
    })
}

fn cluster(
    flags: &Flags,
    file: &File,
    entry: file::Cluster,
    timing: Timing,
    warnings: &mut Vec<String>,
) -> Result<Cluster, Problem> {
    let name = entry.name.as_ref().map_or("local", |name| &name.0).to_owned();
    let connection = connection(flags, &entry, file.clusters.is_empty(), timing, warnings)?;
    let source_interval = flags.collect.source_interval.or(file.collect.source_interval);
    let source_interval = source_interval.map_or(Duration::from_secs(15), |interval| interval.0);
    if !TIMEOUTS.contains(&source_interval) {
        return Err(Problem::new(
            "collect.source-interval",
            "",
            "collect.source-interval must be between 100ms and 1h",
        ));
    }
    let sources = flags.sources.resolve(&entry, &name, &connection)?;
    let mirror_aliases = flags.sources.mirror_aliases(&entry);
    let from_file = entry.labels.into_iter().map(|(name, value)| (name.0, value.0));
    let from_flags = flags.kafka.labels.iter().flat_map(|list| list.0.clone());
    let selection = &flags.selection;
    let rules = file.rules.iter().filter(|rule| rule.cluster.as_ref().is_none_or(|pattern| pattern.matches(&name)));
    let (topic, shard) = (flags.topic.clone().or(file.topic.clone()), selection.shard.unwrap_or_default());
    let consumed_only = Switch::or(topic.consumed_only, false);
    if consumed_only && shard != Shard::default() {
        return Err(Problem::new(
            "shard",
            "",
            "a shard cannot know what other shards' groups read; drop topic.consumed-only",
        ));
    }
    let fallback = Rule::fallback(
        !Switch::or(selection.show_all, true),
        flags.status.clone().or(file.status.clone()).stall_after,
        topic.silence_window,
    );
    let rules = rules.cloned().chain([Arc::new(fallback)]).collect();
    let ensemble = if flags.zookeeper.servers.is_empty() { &entry.zookeeper } else { &flags.zookeeper.servers };
    let zookeeper = Switch::or(flags.zookeeper.enabled, !entry.zookeeper.is_empty())
        .then(|| if ensemble.is_empty() { "localhost:2181".into() } else { Ensemble::join(ensemble) });
    let groups = filter(&selection.group_filter, &selection.group_exclude, &entry.groups);
    let topics = filter(&selection.topic_filter, &selection.topic_exclude, &entry.topics);
    for pattern in groups.between_slashes().chain(topics.between_slashes()) {
        warnings.push(format!("the filter {pattern:?} matches only names that have slashes; write it without them"));
    }
    Ok(Cluster {
        zookeeper,
        labels: from_file.chain(from_flags).map(|(name, value)| (name.0, value)).collect(),
        sources,
        source_interval,
        scope: Scope {
            servers: connection.servers.clone(),
            shows_probe_groups: false,
            mirror_aliases,
            shard,
            consumed_only,
            named_groups: selection
                .group_names
                .iter()
                .chain(&entry.named_groups)
                .chain(&entry.required_groups)
                .map(|name| name.as_str().into())
                .collect(),
            required_groups: entry
                .required_groups
                .iter()
                .filter(|name| shard.owns(name))
                .map(|name| name.as_str().into())
                .collect(),
            groups,
            topics,
        },
        connection,
        rules: Arc::new(Rules(rules)),
        name,
    })
}

/// A flag replaces the file's list.
fn filter(include: &[Pattern], exclude: &[Pattern], in_file: &file::Selection) -> Filter {
    let include = if include.is_empty() { &in_file.include } else { include };
    let exclude = if exclude.is_empty() { &in_file.exclude } else { exclude };
    Filter::new(include.to_vec(), exclude.to_vec())
}

fn connection(
    flags: &Flags,
    entry: &file::Cluster,
    implicit: bool,
    timing: Timing,
    warnings: &mut Vec<String>,
) -> Result<Connection, Problem> {
    let sources = sources(flags, entry);
    let java = sources.properties()?;
    let servers =
        [&flags.kafka.servers[..], &entry.servers, java.servers.as_slice()].into_iter().find(|list| !list.is_empty());
    let mut servers: Vec<String> = servers.into_iter().flatten().flat_map(|servers| servers.0.clone()).collect();
    if servers.is_empty() {
        if !implicit {
            return Err(Problem::new("kafka.server", "servers", "a cluster needs at least one HOST:PORT"));
        }
        warnings.push("no --kafka.server and no clusters in a file; trying kafka:9092".into());
        servers.push("kafka:9092".into());
    }

    let mut options: BTreeMap<String, Secret> =
        entry.options.iter().map(|(key, value)| (key.clone(), value.0.clone())).collect();
    for option in &flags.kafka.options {
        let (key, value) = option
            .reveal()
            .split_once('=')
            .ok_or_else(|| Problem::new("kafka.option", "options", "write KEY=VALUE"))?;
        options.insert(key.to_owned(), value.into());
    }

    if let Some(id) = java.client_id {
        options.entry("client.id".into()).or_insert(id);
    }

    let login = sources.read(&servers, warnings)?;
    let engine = flags.kafka.engine.or(entry.engine).unwrap_or(EngineChoice::Auto);
    let connection =
        Connection { servers, engine, login, options, timeout: timing.timeout, sources: Arc::new(sources) };
    match connection.need_of_librdkafka().filter(|_| engine == EngineChoice::Batched) {
        Some(reason) => Err(Problem::new(
            "kafka.engine",
            "engine",
            format!("only the librdkafka engine works here, because {reason}; use auto"),
        )),
        None => Ok(connection),
    }
}

fn sources(flags: &Flags, entry: &file::Cluster) -> Sources {
    let variable = |name: &str| std::env::var(name).ok().filter(|text| !text.is_empty()).as_deref().map(Secret::from);
    let environment = sections::Sasl {
        password: variable("SASL_USER_PASSWORD"),
        oauthbearer_token_url: variable("SASL_OAUTHBEARER_TOKEN_URL"),
        ..sections::Sasl::default()
    };
    // In the file, having the section switches it on.
    let on = Some(Switch(true));
    let tls = entry.tls.clone().map(|tls| sections::Tls { enabled: tls.enabled.or(on), ..tls });
    let sasl = entry.sasl.clone().map(|sasl| sections::Sasl { enabled: sasl.enabled.or(on), ..sasl });
    Sources {
        tls: [flags.tls.clone()].into_iter().chain(tls).collect(),
        sasl: [flags.sasl.clone(), environment].into_iter().chain(sasl).collect(),
        properties: flags.kafka.properties.clone().or(entry.properties.clone()),
    }
}
