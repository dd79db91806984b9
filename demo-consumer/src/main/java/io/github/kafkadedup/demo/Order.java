package io.github.kafkadedup.demo;

import org.jspecify.annotations.Nullable;

/** An order as it travels on the topic. Its producer sets {@code sentAt} anew for each send. */
public record Order(
        String shop,
        String orderId,
        String customer,
        long cents,
        @Nullable String sentAt) {
    String reference() {
        return shop + "-" + orderId;
    }
}
