import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.regex.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;

/** A cluster at work, which knows the true age at every commit. Each partition is written to every second. */
final class Busy {
    private static final int COMMIT_EVERY = 5, LONGEST_DELAY = 1200, PAST_STEP = 60;
    private static final Pattern SAMPLE = Pattern.compile("(\\w+)(?:\\{(.*)\\})? (\\S+)"), LABEL = Pattern.compile("(\\w+)=\"([^\"]*)\"");

    private final Clients clients;
    private final Random random = new Random(1);
    private final Semaphore working = new Semaphore(1, true);
    /** The end of each log after each second. */
    private final List<long[]> ends = new ArrayList<>();
    private int topics, partitions, groups, weight;
    private long firstSecond;

    Busy(Clients clients) {
        this.clients = clients;
    }

    /**
     * busy TOPICS PARTITIONS GROUPS WEIGHT. Each group reads two topics and commits every 5 s. One in ten is a minute
     * late, and one in fifty 20 minutes. With a weight above 1, records are large and compressed.
     */
    void start(Command command) throws Exception {
        topics = (int) command.number(1);
        partitions = (int) command.number(2);
        groups = (int) command.number(3);
        weight = (int) command.number(4);
        for (int topic = 0; topic < topics; topic++)
            clients.admin.createTopics(List.of(new NewTopic("busy-" + topic, partitions, (short) 1))).all().get();
        Clients.patiently(() -> commit(0, new long[topics * partitions]).get());
        var producer = clients.producer(Map.of("linger.ms", "2000", "acks", "1", "enable.idempotence", "false",
            "max.in.flight.requests.per.connection", "1", "buffer.memory", "268435456", "max.block.ms", "240000",
            "batch.size", weight > 1 ? "1000000" : "2048", "compression.type", weight > 1 ? "zstd" : "none"));
        firstSecond = System.currentTimeMillis() / 1000 - LONGEST_DELAY - 1;
        while (ends.size() <= LONGEST_DELAY + COMMIT_EVERY) step(producer);
        new Thread(() -> {
            try {
                while (true) step(producer);
            } catch (Exception failure) {
                System.err.println("busy failed: " + failure);
            }
        }).start();
    }

    /** pause: so that what the brokers do meanwhile is somebody else's doing. */
    void pause() throws InterruptedException {
        working.acquire();
    }

    /** resume */
    void resume() {
        working.release();
    }

    /** One second's records and commits. The past gets records only once a minute. */
    private void step(KafkaProducer<String, String> producer) throws Exception {
        int second = ends.size();
        long begins = 1000 * (firstSecond + second);
        Thread.sleep(Math.max(0, begins + 1000 - System.currentTimeMillis()));
        working.acquire();
        long[] end = second == 0 ? new long[topics * partitions] : ends.get(second - 1).clone();
        for (int log = 0; log < end.length && (second >= LONGEST_DELAY || second % PAST_STEP == 0); log++) {
            boolean inBurst = (second + 20 * log) % 100 < 20;
            int count = weight * (1 + random.nextInt(3)) * (inBurst ? 4 : 1);
            for (int index = 0; index < count; index++)
                producer.send(new ProducerRecord<>("busy-" + log / partitions, log % partitions, begins + 1000L * index / count, null, value()));
            end[log] += count;
        }
        producer.flush();
        ends.add(end);
        var commits = new ArrayList<Future<Void>>();
        for (int group = second % COMMIT_EVERY; group < groups && second >= LONGEST_DELAY; group += COMMIT_EVERY)
            commits.add(commit(group, ends.get(second - (group % 50 == 49 ? LONGEST_DELAY : group % 10 == 5 ? 60 : 0))));
        for (var commit : commits) commit.get();
        working.release();
    }

    private String value() {
        return weight == 1 ? "x" : "order " + Long.toHexString(random.nextLong()) + Long.toHexString(random.nextLong()) + " was shipped.".repeat(16);
    }

    private Future<Void> commit(int group, long[] offsets) {
        var commits = new HashMap<TopicPartition, OffsetAndMetadata>();
        for (int topic : new int[] {group % topics, (group + topics / 2) % topics})
            for (int partition = 0; partition < partitions; partition++)
                commits.put(new TopicPartition("busy-" + topic, partition), new OffsetAndMetadata(offsets[topic * partitions + partition]));
        return clients.admin.alterConsumerGroupOffsets("busy-" + group, commits).all();
    }

    /**
     * judge FILE, while paused: of the groups and topics on that page that have lag, how many have seconds that are
     * right to 1 s or 1%, only within their stated uncertainty, wrong, and absent.
     */
    String judge(String file) throws Exception {
        var values = new HashMap<String, Double>();
        var oldest = new HashMap<String, Double>();
        for (String line : Files.readAllLines(Path.of(file))) {
            var sample = SAMPLE.matcher(line);
            if (!sample.matches()) continue;
            var labels = new HashMap<String, String>();
            LABEL.matcher(Objects.toString(sample.group(2), "")).results().forEach(label -> labels.put(label.group(1), label.group(2)));
            String topic = labels.getOrDefault("topic", ""), key = labels.getOrDefault("consumergroup", "") + " " + topic;
            double value = Double.parseDouble(sample.group(3));
            values.put(sample.group(1) + key.strip(), value);
            if (sample.group(1).equals("kafka_consumergroup_current_offset") && topic.startsWith("busy-")) {
                int log = Integer.parseInt(topic.substring("busy-".length())) * partitions + Integer.parseInt(labels.get("partition"));
                stampAt(log, (long) value).ifPresent(stamp -> oldest.merge(key, stamp, Math::min));
            }
        }
        double ended = values.get("lagscope_collection_timestamp_seconds"), took = values.get("lagscope_collection_duration_seconds");
        var counts = new int[4];
        oldest.forEach((key, stamp) -> {
            Double shown = values.get("kafka_consumergroup_max_lag_seconds" + key);
            double age = ended - stamp, tolerance = Math.max(1, age / 100);
            // The exporter's "now" is somewhere within its collection.
            double error = shown == null ? 0 : Math.max(shown - age, age - took - shown);
            double uncertainty = values.getOrDefault("kafka_consumergroup_lag_uncertainty_seconds" + key, 0.0);
            counts[shown == null ? 3 : error <= tolerance ? 0 : error <= uncertainty ? 1 : 2]++;
        });
        return counts[0] + " " + counts[1] + " " + counts[2] + " " + counts[3];
    }

    private OptionalDouble stampAt(int log, long offset) {
        for (int second = 0; second < ends.size(); second++) {
            long first = second == 0 ? 0 : ends.get(second - 1)[log], end = ends.get(second)[log];
            if (offset < end) return OptionalDouble.of(firstSecond + second + (double) (offset - first) / (end - first));
        }
        return OptionalDouble.empty();
    }
}
