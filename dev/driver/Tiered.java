import java.time.Duration;
import java.util.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;

/** A topic whose old records are only in the remote tier, on a cluster that was started with KAFKA_TIER_MS. */
final class Tiered {
    private static final String TOPIC = "tiered";
    private static final int OLD_RECORDS = 20;

    private final Clients clients;
    private final AtomicLong replayed = new AtomicLong(), failures = new AtomicLong();
    private List<TopicPartition> partitions;

    Tiered(Clients clients) {
        this.clients = clients;
    }

    /**
     * tiered PARTITIONS: the group tiered-late stands among records of two hours ago. The group tiered-level commits
     * every 5 s, one record before the end. Answers with the stamp at the late group's commits.
     */
    long start(int count) throws Exception {
        var settings = Map.of("remote.storage.enable", "true", "local.retention.ms", "600000", "segment.ms", "1800000");
        clients.admin.createTopics(List.of(new NewTopic(TOPIC, count, (short) 1).configs(settings))).all().get();
        partitions = IntStream.range(0, count).mapToObj(number -> new TopicPartition(TOPIC, number)).toList();
        var producer = clients.producer(Map.of());
        long first = System.currentTimeMillis() - 7_200_000;
        for (int index = 0; index < OLD_RECORDS; index++) write(producer, first + 1000 * index);
        // This one rolls the segment, and only a closed segment is offloaded.
        write(producer, System.currentTimeMillis());
        var localStarts = partitions.stream().collect(Collectors.toMap(partition -> partition, partition -> OffsetSpec.earliestLocal()));
        while (clients.admin.listOffsets(localStarts).all().get().values().stream().anyMatch(start -> start.offset() == 0)) Thread.sleep(500);
        commit("tiered-late", OLD_RECORDS / 2);
        commit("tiered-level", OLD_RECORDS);
        repeat(round -> {
            write(producer, System.currentTimeMillis());
            if (round % 5 == 0) commit("tiered-level", OLD_RECORDS + round + 1);
            Thread.sleep(1000);
        });
        return first + 1000 * (OLD_RECORDS / 2);
    }

    /** replay: reads one partition's oldest records, again and again. */
    void replay() {
        var consumer = clients.consumer(Map.of("fetch.max.wait.ms", "5000"));
        var one = partitions.subList(0, 1);
        consumer.assign(one);
        repeat(round -> {
            consumer.seek(one.get(0), 0);
            if (!consumer.poll(Duration.ofSeconds(60)).isEmpty()) replayed.incrementAndGet();
        });
    }

    /** replayed: how often that has worked, and how often anything here has failed. */
    String replayed() {
        return replayed + " " + failures;
    }

    private interface Step {
        void run(long round) throws Exception;
    }

    private void repeat(Step step) {
        new Thread(() -> {
            for (long round = 0; failures.get() < 100; round++) {
                try {
                    step.run(round);
                } catch (Exception failure) {
                    failures.incrementAndGet();
                }
            }
        }).start();
    }

    private void write(KafkaProducer<String, String> producer, long stamp) {
        for (var partition : partitions) producer.send(new ProducerRecord<>(TOPIC, partition.partition(), stamp, null, "x"));
        producer.flush();
    }

    private void commit(String group, long offset) throws Exception {
        var commits = partitions.stream().collect(Collectors.toMap(partition -> partition, partition -> new OffsetAndMetadata(offset)));
        Clients.patiently(() -> clients.admin.alterConsumerGroupOffsets(group, commits).all().get());
    }
}
