package io.github.kafkadedup.kafka;

import io.github.kafkadedup.core.Engine;

/** A deduplicated method and its scope. */
record Handler(KafkaScope scope, ListenerMethod method) {
    Engine engine() {
        return scope.engine();
    }
}
