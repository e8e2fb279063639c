import java.util.*;
import java.util.concurrent.Future;
import java.util.stream.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.errors.NotEnoughReplicasException;
import org.apache.kafka.common.quota.*;
import org.apache.kafka.common.resource.*;

/** Commands that change the cluster once. Each returns when the change can be read back. */
final class State {
    private static final int SCALE_RECORDS = 50;

    private final Clients clients;
    private final Admin admin;
    private final Map<String, KafkaProducer<String, String>> transactional = new HashMap<>();

    State(Clients clients) {
        this.clients = clients;
        admin = clients.admin;
    }

    /** brokers COUNT */
    void awaitBrokers(long count) throws Exception {
        Clients.patiently(() -> require(admin.describeCluster().nodes().get().size() == count));
    }

    /** whole BROKERS: they are all there, every replica is in sync, and every log and group can be read. */
    void awaitWhole(long count) throws Exception {
        awaitBrokers(count);
        Clients.patiently(() -> {
            var names = admin.listTopics(new ListTopicsOptions().listInternal(true)).names().get();
            for (var topic : admin.describeTopics(names).allTopicNames().get().values())
                for (var partition : topic.partitions()) {
                    require(partition.leader() != null && partition.isr().size() == partition.replicas().size());
                    end(new TopicPartition(topic.name(), partition.partition()));
                }
            for (var group : admin.listGroups().all().get()) admin.listConsumerGroupOffsets(group.groupId()).all().get();
            return true;
        });
    }

    /** topic NAME PARTITIONS [spread=BROKERS] [copies=N] [TOPIC_SETTING=VALUE...]; with spread, broker N + 1 leads partition N. */
    void createTopic(Command command) throws Exception {
        String name = command.word(1);
        int partitions = (int) command.number(2), spread = (int) command.take("spread", 1), copies = (int) command.take("copies", 1);
        var replicas = IntStream.range(0, partitions).boxed()
            .collect(Collectors.toMap(p -> p, p -> IntStream.range(0, copies).mapToObj(copy -> (p % spread + copy) % Math.max(3, spread) + 1).toList()));
        command.options().putIfAbsent("retention.ms", "-1");
        Clients.patiently(() -> admin.createTopics(List.of(new NewTopic(name, replicas).configs(command.options()))).all().get());
        for (int p = 0; p < partitions; p++) end(new TopicPartition(name, p));
    }

    /** configure TOPIC KEY=VALUE... */
    void configure(Command command) throws Exception {
        var changes = command.options().entrySet().stream()
            .map(it -> new AlterConfigOp(new ConfigEntry(it.getKey(), it.getValue()), AlterConfigOp.OpType.SET)).toList();
        var topic = new org.apache.kafka.common.config.ConfigResource(org.apache.kafka.common.config.ConfigResource.Type.TOPIC, command.word(1));
        Clients.patiently(() -> admin.incrementalAlterConfigs(Map.of(topic, changes)).all().get());
    }

    /** delete-topic NAME */
    void deleteTopic(String name) throws Exception {
        admin.deleteTopics(List.of(name)).all().get();
        Clients.patiently(() -> require(!admin.listTopics().names().get().contains(name)));
    }

    /** move TOPIC BROKER: makes that broker the only replica of every partition. */
    void move(String topic, int broker) throws Exception {
        var target = Optional.of(new NewPartitionReassignment(List.of(broker)));
        var partitions = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().stream();
        admin.alterPartitionReassignments(partitions.collect(Collectors.toMap(p -> new TopicPartition(topic, p.partition()), p -> target))).all().get();
        Clients.patiently(() -> require(admin.listPartitionReassignments().reassignments().get().isEmpty()));
    }

    /** delete-group NAME */
    void deleteGroup(String name) throws Exception {
        Clients.patiently(() -> {
            try {
                return admin.deleteConsumerGroups(List.of(name)).all().get();
            } catch (java.util.concurrent.ExecutionException failure) {
                // An attempt whose answer was lost has deleted it.
                if (failure.getCause() instanceof org.apache.kafka.common.errors.GroupIdNotFoundException) return null;
                throw failure;
            }
        });
    }

    /** topics: all their names. */
    String topics() throws Exception {
        return String.join(" ", admin.listTopics().names().get());
    }

    /** produce TOPIC PARTITION COUNT [age=MS] [step=MS]: records a step apart, the last of them of that age. */
    void produce(Command command) throws Exception {
        long count = command.number(3), step = command.take("step", 0);
        long first = System.currentTimeMillis() - command.take("age", 0) - (count - 1) * step;
        send(command, LongStream.range(0, count).map(index -> first + index * step).toArray());
    }

    /** stamps TOPIC PARTITION TIMESTAMP...: a record with each. */
    void stamps(Command command) throws Exception {
        send(command, command.words().stream().skip(3).mapToLong(Long::parseLong).toArray());
    }

    /** Takes the options key=TEXT and size=BYTES, and the settings of a producer. */
    private void send(Command command, long[] timestamps) throws Exception {
        var partition = command.partition(1);
        String key = Objects.requireNonNullElse(command.options().remove("key"), "key");
        String value = "x".repeat((int) command.take("size", 1));
        command.options().putIfAbsent("batch.size", "4096");
        try (var producer = clients.producer(command.options())) {
            var sent = new ArrayList<Future<RecordMetadata>>();
            for (long timestamp : timestamps)
                sent.add(producer.send(new ProducerRecord<>(partition.topic(), partition.partition(), timestamp, key, value)));
            for (var acknowledgement : sent) acknowledgement.get();
        }
    }

    /** transaction TOPIC COUNT commit|abort|open, on partition 0. An open one can be carried on and ended later. */
    void transaction(Command command) throws Exception {
        var partition = new TopicPartition(command.word(1), 0);
        var producer = transactional.get(partition.topic());
        if (producer == null) {
            producer = clients.producer(Map.of("transactional.id", partition.topic(), "transaction.timeout.ms", "900000"));
            producer.initTransactions();
            producer.beginTransaction();
            transactional.put(partition.topic(), producer);
        }
        for (long sent = 0; sent < command.number(2); sent++) producer.send(new ProducerRecord<>(partition.topic(), 0, "key", "x"));
        producer.flush();
        if (command.word(3).equals("open")) return;
        long beforeMarker = end(partition);
        if (command.word(3).equals("commit")) producer.commitTransaction();
        else producer.abortTransaction();
        transactional.remove(partition.topic()).close();
        Clients.patiently(() -> require(end(partition) > beforeMarker));
    }

    /** retain TOPIC PARTITION COUNT: deletes all but the newest records, as retention by size does. */
    void retain(TopicPartition partition, long count) throws Exception {
        trim(partition, Math.max(0, end(partition) - count));
    }

    /** partitions TOPIC COUNT */
    void growTopic(String topic, int count) throws Exception {
        admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(count))).all().get();
    }

    /** commit GROUP TOPIC PARTITION OFFSET */
    void commit(String group, TopicPartition partition, long offset) throws Exception {
        Clients.patiently(() -> admin.alterConsumerGroupOffsets(group, Map.of(partition, new OffsetAndMetadata(offset))).all().get());
    }

    /** stamp-at TOPIC PARTITION OFFSET: the offset and timestamp of the first record from there, by reading it. */
    String stampAt(TopicPartition partition, long offset) {
        try (var consumer = clients.consumer(Map.of("isolation.level", "read_committed", "fetch.max.wait.ms", "10"))) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, offset);
            for (var record : consumer.poll(java.time.Duration.ofSeconds(60))) return record.offset() + " " + record.timestamp();
            throw new IllegalStateException("no record");
        }
    }

    /** allow USER OPERATION RESOURCE_TYPE NAME; a name that ends in a dash is a prefix. */
    void allow(Command command) throws Exception {
        var binding = binding(command);
        admin.createAcls(List.of(binding)).all().get();
        Clients.patiently(() -> require(!admin.describeAcls(binding.toFilter()).values().get().isEmpty()));
    }

    /** revoke, with the words of allow. */
    void revoke(Command command) throws Exception {
        var filter = binding(command).toFilter();
        admin.deleteAcls(List.of(filter)).all().get();
        Clients.patiently(() -> require(admin.describeAcls(filter).values().get().isEmpty()));
    }

    private static AclBinding binding(Command command) {
        var pattern = new ResourcePattern(ResourceType.fromString(command.word(3)), command.word(4),
            command.word(4).endsWith("-") ? PatternType.PREFIXED : PatternType.LITERAL);
        var entry = new AccessControlEntry("User:" + command.word(1), "*", AclOperation.fromString(command.word(2)), AclPermissionType.ALLOW);
        return new AclBinding(pattern, entry);
    }

    /** scram USER PASSWORD */
    void scram(String user, String password) throws Exception {
        for (var mechanism : List.of(ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512))
            admin.alterUserScramCredentials(List.of(new UserScramCredentialUpsertion(user, new ScramCredentialInfo(mechanism, 4096), password))).all().get();
    }

    /** quota CLIENT_ID PERCENT: the part of one of the broker's threads that this client may use. */
    void quota(String clientId, double percent) throws Exception {
        var client = new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, clientId));
        admin.alterClientQuotas(List.of(new ClientQuotaAlteration(client, List.of(new ClientQuotaAlteration.Op("request_percentage", percent))))).all().get();
    }

    /** takes-writes TOPIC: whether it has enough replicas for a write with acks=all. */
    boolean takesWrites(String topic) throws Exception {
        try (var producer = clients.producer(Map.of("acks", "all", "retries", "0", "enable.idempotence", "false"))) {
            producer.send(new ProducerRecord<>(topic, 0, null, "x")).get();
            return true;
        } catch (java.util.concurrent.ExecutionException failure) {
            if (failure.getCause() instanceof NotEnoughReplicasException) return false;
            throw failure;
        }
    }

    /** trim TOPIC PARTITION OFFSET: deletes the records before the offset. */
    void trim(TopicPartition partition, long offset) throws Exception {
        admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(offset))).all().get();
    }

    /**
     * scale PREFIX TOPICS PARTITIONS GROUPS TOPICS_PER_GROUP: 50 records from the last two hours in each partition,
     * and every fifth group behind.
     */
    void scale(Command command) throws Exception {
        int topics = (int) command.number(2), partitions = (int) command.number(3);
        var names = IntStream.range(0, topics).mapToObj(n -> scaleTopic(command, n)).toList();
        for (int first = 0; first < topics; first += 100) {
            var batch = names.subList(first, Math.min(first + 100, topics)).stream().map(name -> new NewTopic(name, partitions, (short) 1));
            admin.createTopics(batch.toList()).all().get();
        }
        var random = new Random(1);
        long now = System.currentTimeMillis();
        try (var producer = clients.producer(Map.of("linger.ms", "50", "batch.size", "2048", "max.block.ms", "240000", "enable.idempotence", "false"))) {
            for (String name : names)
                for (int p = 0; p < partitions; p++)
                    for (long timestamp : random.longs(SCALE_RECORDS, now - 7_200_000, now).sorted().toArray())
                        producer.send(new ProducerRecord<>(name, p, timestamp, null, "x"));
        }
        commitAtScale(command);
    }

    /** recommit, with the words of scale and then a number, by which every commit is moved back. */
    void commitAtScale(Command command) throws Exception {
        int topics = (int) command.number(2), partitions = (int) command.number(3);
        long back = command.words().size() > 6 ? command.number(6) : 0;
        var random = new Random(2);
        var pending = new ArrayList<Future<Void>>();
        for (int g = 0, next = 0; g < command.number(4); g++) {
            var commits = new HashMap<TopicPartition, OffsetAndMetadata>();
            for (int t = 0; t < command.number(5); t++, next++)
                for (int p = 0; p < partitions; p++)
                    commits.put(new TopicPartition(scaleTopic(command, next % topics), p),
                        new OffsetAndMetadata(Math.max(0, (g % 5 == 0 ? random.nextInt(SCALE_RECORDS) : SCALE_RECORDS) - back)));
            String group = String.format("%s-group-%05d", command.word(1), g);
            // The first commit creates the offsets topic.
            if (g == 0) Clients.patiently(() -> admin.alterConsumerGroupOffsets(group, commits).all().get());
            else pending.add(admin.alterConsumerGroupOffsets(group, commits).all());
            if (g % 200 == 0 || g == command.number(4) - 1) {
                for (var done : pending) done.get();
                pending.clear();
            }
        }
    }

    private static String scaleTopic(Command command, int number) {
        return String.format("%s-topic-%05d", command.word(1), number);
    }

    private long end(TopicPartition partition) throws Exception {
        return Clients.patiently(() -> admin.listOffsets(Map.of(partition, OffsetSpec.latest())).partitionResult(partition).get().offset());
    }

    private static boolean require(boolean condition) {
        if (!condition) throw new IllegalStateException("the cluster did not reach the state that was asked for");
        return true;
    }
}
