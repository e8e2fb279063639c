import java.io.InputStream;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.server.log.remote.storage.*;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadata.CustomMetadata;

/** A remote tier in the broker's memory, whose reads take as long as those of object storage. */
public final class DistantTier implements RemoteStorageManager {
    private record Segment(byte[] log, Map<IndexType, byte[]> indexes) {}

    private final Map<RemoteLogSegmentId, Segment> segments = new ConcurrentHashMap<>();
    private long delayNanos;

    @Override
    public void configure(Map<String, ?> settings) {
        delayNanos = TimeUnit.MILLISECONDS.toNanos(Long.parseLong(settings.get("delay.ms").toString()));
    }

    @Override
    public Optional<CustomMetadata> copyLogSegmentData(RemoteLogSegmentMetadata segment, LogSegmentData data) throws RemoteStorageException {
        try {
            var indexes = Map.of(IndexType.OFFSET, read(data.offsetIndex()), IndexType.TIMESTAMP, read(data.timeIndex()));
            segments.put(segment.remoteLogSegmentId(), new Segment(read(data.logSegment()), indexes));
            return Optional.empty();
        } catch (java.io.IOException failure) {
            throw new RemoteStorageException(failure);
        }
    }

    private static byte[] read(java.nio.file.Path file) throws java.io.IOException {
        return java.nio.file.Files.readAllBytes(file);
    }

    @Override
    public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int start) {
        return fetchLogSegment(segment, start, segment.segmentSizeInBytes() - 1);
    }

    @Override
    public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int start, int last) {
        return new java.io.ByteArrayInputStream(fetch(segment).log, start, last - start + 1);
    }

    @Override
    public InputStream fetchIndex(RemoteLogSegmentMetadata segment, IndexType type) {
        return new java.io.ByteArrayInputStream(fetch(segment).indexes.getOrDefault(type, new byte[0]));
    }

    private Segment fetch(RemoteLogSegmentMetadata segment) {
        LockSupport.parkNanos(delayNanos);
        return segments.get(segment.remoteLogSegmentId());
    }

    @Override
    public void deleteLogSegmentData(RemoteLogSegmentMetadata segment) {
        segments.remove(segment.remoteLogSegmentId());
    }

    @Override
    public void close() {}
}
