import java.net.URI;
import java.net.http.*;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.LockSupport;
import java.util.function.DoubleUnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;

/** A closed loop: controllers that follow the rules of Kubernetes's HPA start and stop real consumers. */
final class Autoscale {
    private static final int BROKERS = 3, PARTITIONS = 12, FIRST_MEMBERS = 2, RECORDS_PER_MEMBER = 10;
    private static final int CALM_SECONDS = 90, RUN_SECONDS = 1080, POD_START_SECONDS = 5;
    private static final int SYNC_SECONDS = 15, STABILIZATION_SECONDS = 300;
    private static final double TOLERANCE = 0.1, USUAL_WRITES = 16;

    /** The records a second, by the seconds since the end of the calm time. */
    private static final Map<String, DoubleUnaryOperator> LOADS = new TreeMap<>(Map.of(
        "step", time -> time >= 0 && time < 540 ? 48 : USUAL_WRITES,
        "ramp", time -> USUAL_WRITES + 64 * Math.max(0, Math.min(600, time)) / 600,
        "burst", time -> time >= 0 && time < 60 ? 100 : USUAL_WRITES));

    private final Clients clients;
    private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final int round;
    private final long began;

    /** In each round, the load changes at another time between two of the controllers' decisions. */
    private final double onset;

    private Autoscale(Clients clients, int round, int rounds) {
        this.clients = clients;
        this.round = round;
        onset = (double) SYNC_SECONDS * round / rounds;
        // Rounds take turns to decide, which spreads the machine's load.
        began = System.nanoTime() + (long) (1e9 * onset);
    }

    private double time() {
        return (System.nanoTime() - began) / 1e9 - CALM_SECONDS;
    }

    /**
     * autoscale URL,URL,... SIGNAL...: a round for each URL, and in it each signal under each load, all side by side. A
     * signal is a lagThreshold for KEDA's formula, or any word for the lagscope at URL. Its group is ROUND-LOAD-SIGNAL.
     * Gives ROUND,LOAD,SIGNAL,MINUTES,LAG,SCALINGS for each.
     */
    static String run(Clients clients, Command command) throws Exception {
        var urls = command.word(1).split(",");
        var threads = Executors.newCachedThreadPool();
        var results = new ArrayList<Future<String>>();
        for (int round = 0; round < urls.length; round++) {
            var loop = new Autoscale(clients, round, urls.length);
            for (String load : LOADS.keySet()) {
                loop.createTopic(load);
                threads.submit(() -> loop.write(load));
                for (String signal : command.words().subList(2, command.words().size()))
                    results.add(threads.submit(loop.new Controller(load, signal, urls[round])::run));
            }
        }
        var lines = new StringJoiner(" ");
        for (var result : results) lines.add(result.get());
        return lines.toString();
    }

    private String topic(String load) {
        return round + "-" + load;
    }

    /** On one broker, so that the hundreds of consumers send fewer fetches. */
    private void createTopic(String load) throws Exception {
        var replicas = IntStream.range(0, PARTITIONS).boxed().collect(Collectors.toMap(p -> p, p -> List.of(round % BROKERS + 1)));
        clients.admin.createTopics(List.of(new NewTopic(topic(load), replicas))).all().get();
    }

    private Void write(String load) throws InterruptedException {
        try (var producer = clients.producer(Map.of())) {
            double due = 0, last = time();
            for (long sent = 0; last < RUN_SECONDS; Thread.sleep(1000)) {
                double now = time();
                due += LOADS.get(load).applyAsDouble(now - onset) * (now - last);
                last = now;
                while (sent < due) producer.send(new ProducerRecord<>(topic(load), (int) (sent++ % PARTITIONS), null, "x"));
            }
        }
        return null;
    }

    private record Recommendation(double time, int replicas) {}

    private final class Controller {
        private final String load, signal, group, url;
        private final Deque<AtomicBoolean> pods = new ArrayDeque<>();
        private final List<Recommendation> recommendations = new ArrayList<>();
        private final AtomicLong worstLagMillis = new AtomicLong();

        Controller(String load, String signal, String url) {
            this.load = load;
            this.signal = signal;
            this.url = url;
            group = topic(load) + "-" + signal;
        }

        String run() throws Exception {
            resize(FIRST_MEMBERS);
            int scalings = 0, podSyncs = 0;
            for (int due = 0; due < RUN_SECONDS; due += SYNC_SECONDS) {
                Thread.sleep((long) Math.max(0, 1000 * (due - time())));
                int wanted = decide();
                if (wanted != pods.size()) scalings++;
                resize(wanted);
                podSyncs += wanted;
            }
            resize(0);
            return String.join(",", "" + round, load, signal, "" + podSyncs * SYNC_SECONDS / 60, "" + worstLagMillis.get() / 1000, "" + scalings);
        }

        /** With the HPA's default behavior. Without a metric it changes nothing. */
        private int decide() throws Exception {
            int present = pods.size();
            OptionalDouble metric = signal.matches("\\d+") ? lagOverThreshold() : askLagscope();
            if (metric.isEmpty()) return present;
            boolean isClose = Math.abs(metric.getAsDouble() / present - 1) <= TOLERANCE;
            int wanted = isClose ? present : (int) Math.max(1, Math.min(PARTITIONS, Math.ceil(metric.getAsDouble())));
            recommendations.add(new Recommendation(time(), wanted));
            recommendations.removeIf(earlier -> time() - earlier.time() > STABILIZATION_SECONDS);
            if (wanted > present) return Math.min(wanted, Math.max(2 * present, present + 4));
            return Math.min(present, recommendations.stream().mapToInt(Recommendation::replicas).max().orElseThrow());
        }

        private OptionalDouble lagOverThreshold() throws Exception {
            var commits = clients.admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
            var latest = IntStream.range(0, PARTITIONS).boxed().collect(Collectors.toMap(p -> new TopicPartition(topic(load), p), p -> OffsetSpec.latest()));
            var ends = clients.admin.listOffsets(latest).all().get();
            long lag = ends.entrySet().stream()
                .mapToLong(end -> end.getValue().offset() - (commits.get(end.getKey()) == null ? 0 : commits.get(end.getKey()).offset())).sum();
            return OptionalDouble.of(Math.min(PARTITIONS, lag / Double.parseDouble(signal)));
        }

        private OptionalDouble askLagscope() throws Exception {
            var request = HttpRequest.newBuilder(URI.create(url + "/api/v1/scale?group=" + group)).build();
            var replicas = Pattern.compile("\"replicas\":(\\d+)").matcher(http.send(request, HttpResponse.BodyHandlers.ofString()).body());
            return replicas.find() ? OptionalDouble.of(Integer.parseInt(replicas.group(1))) : OptionalDouble.empty();
        }

        private void resize(int size) {
            while (pods.size() > size) pods.pop().set(false);
            while (pods.size() < size) {
                var running = new AtomicBoolean(true);
                pods.push(running);
                new Thread(() -> consume(running)).start();
            }
        }

        private void consume(AtomicBoolean running) {
            LockSupport.parkNanos(TimeUnit.SECONDS.toNanos(POD_START_SECONDS));
            var settings = Map.of("group.id", group, "auto.offset.reset", "earliest", "max.poll.records", "5", "fetch.max.wait.ms", "1000");
            try (var consumer = clients.consumer(settings)) {
                consumer.subscribe(List.of(topic(load)));
                long perRecord = TimeUnit.SECONDS.toNanos(1) / RECORDS_PER_MEMBER, due = 0;
                while (running.get()) {
                    for (var record : consumer.poll(Duration.ofSeconds(1))) {
                        // By the clock, so that a busy machine does not make a member slower.
                        due = Math.max(due + perRecord, System.nanoTime());
                        LockSupport.parkNanos(due - System.nanoTime());
                        if (time() > 0) worstLagMillis.accumulateAndGet(System.currentTimeMillis() - record.timestamp(), Math::max);
                    }
                }
            }
        }
    }
}
