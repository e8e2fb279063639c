import java.io.*;
import java.net.*;
import java.util.Map;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;

/** A relay in front of each broker's second listener (see KAFKA_TAP in ../kafka) that counts, delays and spoils. */
final class Tap {
    private static final int LISTENER_OFFSET = 3, ADVERTISED_OFFSET = 6;

    private record Chunk(long due, byte[] bytes) {}

    private interface Pump {
        void run() throws IOException, InterruptedException;
    }

    private final AtomicLong requests = new AtomicLong();
    private final int firstPort;
    private volatile long delayNanos;
    private final Map<Integer, String> faults = new ConcurrentHashMap<>();

    Tap(int firstPort) {
        this.firstPort = firstPort;
    }

    /** tap BROKERS */
    void open(long brokers) throws IOException {
        for (int port = firstPort; port < firstPort + brokers; port++) {
            var server = new ServerSocket(port + ADVERTISED_OFFSET, 128, InetAddress.getLoopbackAddress());
            int target = port + LISTENER_OFFSET;
            start(() -> {
                while (true) relay(server.accept(), target);
            });
        }
    }

    /** delay MS: added to every reply, as distance does, so that pipelined requests overlap. */
    void delay(long millis) {
        delayNanos = TimeUnit.MILLISECONDS.toNanos(millis);
    }

    /** fault swallow|cut|none BROKER: its replies never arrive, or end half way. */
    void fault(String kind, int broker) {
        faults.put(firstPort + broker - 1 + LISTENER_OFFSET, kind);
    }

    /** requests: how many have passed so far. */
    long requests() {
        return requests.get();
    }

    private void relay(Socket client, int target) throws IOException {
        var broker = new Socket();
        try {
            broker.connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), target));
        } catch (IOException down) {
            client.close();
            return;
        }
        client.setTcpNoDelay(true);
        broker.setTcpNoDelay(true);
        var replies = new LinkedBlockingQueue<Chunk>();
        start(() -> {
            try (client; broker) {
                var input = new DataInputStream(new BufferedInputStream(client.getInputStream()));
                var output = new DataOutputStream(new BufferedOutputStream(broker.getOutputStream()));
                for (int size; ; output.flush()) {
                    output.writeInt(size = input.readInt());
                    output.write(input.readNBytes(size));
                    requests.incrementAndGet();
                }
            }
        });
        start(() -> {
            try {
                var buffer = new byte[1 << 18];
                for (int count; (count = broker.getInputStream().read(buffer)) > 0; )
                    replies.add(new Chunk(System.nanoTime() + delayNanos, java.util.Arrays.copyOf(buffer, count)));
            } finally {
                replies.add(new Chunk(0, null));
            }
        });
        start(() -> {
            try (client) {
                for (Chunk chunk; (chunk = replies.take()).bytes != null; ) {
                    TimeUnit.NANOSECONDS.sleep(chunk.due - System.nanoTime());
                    switch (faults.getOrDefault(target, "none")) {
                        case "swallow" -> {}
                        case "cut" -> {
                            client.getOutputStream().write(chunk.bytes, 0, chunk.bytes.length / 2);
                            return;
                        }
                        default -> client.getOutputStream().write(chunk.bytes);
                    }
                }
            }
        });
    }

    private static void start(Pump pump) {
        new Thread(() -> {
            try {
                pump.run();
            } catch (IOException | InterruptedException closed) {
                // Either side may hang up.
            }
        }).start();
    }
}
