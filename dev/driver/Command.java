import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.kafka.common.TopicPartition;

/** One line of the driver's input. */
record Command(List<String> words, Map<String, String> options) {
    static Command parse(String line) {
        var command = new Command(new ArrayList<>(), new HashMap<>());
        for (String word : line.trim().split(" +")) {
            String[] pair = word.split("=", 2);
            if (pair.length == 2) command.options.put(pair[0], decode(pair[1]));
            else command.words.add(word.equals("''") ? "" : decode(word));
        }
        return command;
    }

    private static String decode(String word) {
        return URLDecoder.decode(word, StandardCharsets.UTF_8);
    }

    String word(int index) {
        return words.get(index);
    }

    long number(int index) {
        return Long.parseLong(word(index));
    }

    /** A topic and, in the next word, a partition. */
    TopicPartition partition(int index) {
        return new TopicPartition(word(index), (int) number(index + 1));
    }

    /** Removes one of the driver's own options, so that the rest can go to Kafka. */
    long take(String option, long fallback) {
        String value = options.remove(option);
        return value == null ? fallback : Long.parseLong(value);
    }
}
