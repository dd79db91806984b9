package io.github.kafkadedup.kafka.internal.spring.listening;

import io.github.kafkadedup.kafka.internal.source.KafkaScope;

/** A deduplicated method and its scope. */
public record GuardedListener(KafkaScope scope, ListenerMethod method) {}
