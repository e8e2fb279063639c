import java.io.*;
import java.net.*;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.regex.Pattern;

/**
 * A relay in front of each broker's second listener (see KAFKA_TAP in ../kafka) that counts, delays and spoils.
 *
 * <p>To the broker, a client whose id ends in "-on-N" comes from 127.0.0.N.
 */
final class Tap {
    private static final int LISTENER_OFFSET = 3, ADVERTISED_OFFSET = 6, FETCH = 1, OFFSET_COMMIT = 8, CLIENT_ID_AT = 8;
    private static final Pattern HOST = Pattern.compile("-on-(\\d+)$");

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
                while (true) {
                    var client = server.accept();
                    start(() -> relay(client, target));
                }
            });
        }
    }

    /** delay MS: added to every reply, as distance does, so that pipelined requests overlap. */
    void delay(long millis) {
        delayNanos = TimeUnit.MILLISECONDS.toNanos(millis);
    }

    /** fault swallow|cut|fetch|slow|commit|none BROKER: its replies never arrive, or end half way; it answers no fetch, each 2 s late, or no commit. */
    void fault(String kind, int broker) {
        faults.put(firstPort + broker - 1 + LISTENER_OFFSET, kind);
    }

    /** requests: how many have passed so far. */
    long requests() {
        return requests.get();
    }

    private void relay(Socket client, int target) throws IOException {
        var broker = new Socket();
        var input = new DataInputStream(new BufferedInputStream(client.getInputStream()));
        try {
            broker.bind(new InetSocketAddress(hostOf(input), 0));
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
                var output = new DataOutputStream(new BufferedOutputStream(broker.getOutputStream()));
                for (; ; output.flush()) {
                    byte[] request = input.readNBytes(input.readInt());
                    short key = ByteBuffer.wrap(request).getShort();
                    if (key == FETCH && "slow".equals(faults.get(target))) Thread.sleep(2000);
                    while (key == FETCH && "fetch".equals(faults.get(target))) Thread.sleep(100);
                    while (key == OFFSET_COMMIT && "commit".equals(faults.get(target))) Thread.sleep(100);
                    output.writeInt(request.length);
                    output.write(request);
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

    /** By the client id in the first request, which it leaves unread. */
    private static String hostOf(DataInputStream input) throws IOException {
        input.mark(Short.MAX_VALUE);
        input.skipNBytes(Integer.BYTES + CLIENT_ID_AT);
        var host = HOST.matcher(new String(input.readNBytes(Math.max(0, input.readShort()))));
        input.reset();
        return "127.0.0." + (host.find() ? host.group(1) : "1");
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
