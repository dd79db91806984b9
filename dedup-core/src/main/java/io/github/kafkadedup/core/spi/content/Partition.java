package io.github.kafkadedup.core.spi.content;

/** One partition of a topic: the records whose order matters to each other. */
public record Partition(String topic, int number) {
    @Override
    public String toString() {
        return topic + "/" + number;
    }
}
