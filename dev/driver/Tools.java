import java.io.*;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.kafka.common.utils.Exit;

/** Runs Kafka's own command-line tools in this JVM, which saves seconds on each. */
final class Tools {
    private static final class Exited extends Error {
        private static final long serialVersionUID = 1;
    }

    /** tool CLASS ARGUMENTS...: what it printed on standard output, percent-encoded. */
    static String run(Command command, String bootstrap) throws Exception {
        var arguments = new ArrayList<>(command.words().subList(2, command.words().size()));
        arguments.addAll(List.of("--bootstrap-server", bootstrap));
        var printed = new ByteArrayOutputStream();
        PrintStream out = System.out, err = System.err;
        System.setOut(new PrintStream(printed, true, StandardCharsets.UTF_8));
        System.setErr(new PrintStream(OutputStream.nullOutputStream()));
        Exit.setExitProcedure((status, message) -> { throw new Exited(); });
        try {
            Class.forName("org.apache.kafka.tools." + command.word(1)).getMethod("main", String[].class).invoke(null, (Object) arguments.toArray(String[]::new));
        } catch (java.lang.reflect.InvocationTargetException ended) {
            if (!(ended.getCause() instanceof Exited)) throw ended;
        } finally {
            System.setOut(out);
            System.setErr(err);
        }
        return URLEncoder.encode(printed.toString(StandardCharsets.UTF_8), StandardCharsets.UTF_8);
    }
}
