package io.github.kafkadedup.core.internal.cases;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Original;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.slf4j.MDC;

/** Puts a case's number and its record's trace id into this thread's log lines, whether or not the application has a tracer. */
final class ReplayLog implements AutoCloseable {
    private static final String CASE = "dedup.case";
    /** The name that Spring Boot's log pattern shows. */
    private static final String TRACE = "traceId";

    private static final Pattern TRACE_HEADER = Pattern.compile(
            "(?is)(?:traceparent=\\w\\w-|b3=|x-b3-traceid=|uber-trace-id=)(\\p{XDigit}{16,32})(?:[-:].*)?");

    private final long caseId;
    private final @Nullable String traceId;

    ReplayLog(long caseId, Original record) {
        this.caseId = caseId;
        traceId = record.headers().stream()
                .filter(header -> header.value() != null)
                .map(header ->
                        TRACE_HEADER.matcher(header.name() + "=" + new String(requireNonNull(header.value()), UTF_8)))
                .filter(Matcher::matches)
                .map(match -> match.group(1))
                .reduce((earlier, later) -> later)
                .orElse(null);
        restore();
    }

    /** A tracer removes the id when its span ends. */
    void restore() {
        MDC.put(CASE, String.valueOf(caseId));
        if (traceId != null) {
            MDC.put(TRACE, traceId);
        }
    }

    /** Returns the words for the library's own lines, since a log pattern may leave the MDC out. */
    static String trace() {
        String id = MDC.get(TRACE);
        return id == null ? "" : " (trace " + id + ")";
    }

    @Override
    public void close() {
        MDC.remove(CASE);
        MDC.remove(TRACE);
    }
}
