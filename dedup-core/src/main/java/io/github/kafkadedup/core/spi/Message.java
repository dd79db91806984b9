package io.github.kafkadedup.core.spi;

import io.github.kafkadedup.core.Original;
import org.jspecify.annotations.Nullable;

/**
 * One send, as the outbox keeps it.
 *
 * @param partition null unless the sender has chosen one
 * @param timestamp null in a send of stored format 2 whose sender chose none
 * @param size how many bytes it takes on the wire, at most
 */
public record Message(
        String topic, @Nullable Integer partition, @Nullable Long timestamp, Original bytes, int size) {}
