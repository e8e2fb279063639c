import java.util.*;
import java.util.concurrent.Callable;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.serialization.*;

/** Makes clients for one cluster. */
final class Clients {
    final String scratchDirectory;
    final Admin admin;
    private final String bootstrap;

    Clients(String bootstrap, String scratchDirectory) {
        this.bootstrap = bootstrap;
        this.scratchDirectory = scratchDirectory;
        admin = Admin.create(settings(Map.of("default.api.timeout.ms", "240000", "request.timeout.ms", "120000")));
    }

    Properties settings(Map<String, String> own) {
        var settings = new Properties();
        settings.put("bootstrap.servers", bootstrap);
        settings.putAll(own);
        return settings;
    }

    KafkaProducer<String, String> producer(Map<String, String> own) {
        return new KafkaProducer<>(settings(own), new StringSerializer(), new StringSerializer());
    }

    KafkaConsumer<String, String> consumer(Map<String, String> own) {
        return new KafkaConsumer<>(settings(own), new StringDeserializer(), new StringDeserializer());
    }

    /** For steps that fail until every broker has heard of the step before. */
    static <T> T patiently(Callable<T> step) throws Exception {
        for (int attempt = 1; ; attempt++) {
            try {
                return step.call();
            } catch (java.util.concurrent.ExecutionException | IllegalStateException notYet) {
                if (attempt == 600) throw notYet;
                Thread.sleep(100);
            }
        }
    }
}
