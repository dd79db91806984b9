package io.github.kafkadedup.kafka.internal.spring.setup;

/** A deduplicated {@code Consumer} bean, which Spring Cloud Stream binds by its name. */
public record FunctionConsumer(String name, Object bean, Declaration declaration) {}
