package io.github.kafkadedup.kafka;

import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.AppenderBase;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.slf4j.LoggerFactory;

/** The library's log lines from now on, those of the tests that run beside this one among them. */
final class Logs extends AppenderBase<ILoggingEvent> implements AutoCloseable {
    private final Logger library = (Logger) LoggerFactory.getLogger("io.github.kafkadedup");
    private final Queue<String> lines = new ConcurrentLinkedQueue<>();

    Logs() {
        start();
        library.addAppender(this);
    }

    @Override
    protected void append(ILoggingEvent event) {
        lines.add(event.getFormattedMessage());
    }

    List<String> with(String text) {
        return lines.stream().filter(line -> line.contains(text)).toList();
    }

    @Override
    public void close() {
        library.detachAppender(this);
    }
}
