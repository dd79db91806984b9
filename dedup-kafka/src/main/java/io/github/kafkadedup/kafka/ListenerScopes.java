package io.github.kafkadedup.kafka;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.ScopeDefinition;
import io.github.kafkadedup.core.boot.GuardedMethod;
import java.lang.reflect.AnnotatedElement;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;

/** Opens one scope for each annotation. Several containers may feed it: retry topics, or repeated listeners. */
final class ListenerScopes implements AutoCloseable {
    private final ConfigurableListableBeanFactory beans;
    private final Map<Owner, KafkaScope> opened = new LinkedHashMap<>();

    private record Owner(Object bean, AnnotatedElement element) {}

    ListenerScopes(ConfigurableListableBeanFactory beans) {
        this.beans = beans;
    }

    List<Handler> handlers(
            Object bean, Class<?> type, List<GuardedMethod> methods, ContainerGuard guard, boolean classLevel) {
        Map<AnnotatedElement, List<ListenerMethod>> byAnnotation = new LinkedHashMap<>();
        for (GuardedMethod method : methods) {
            AnnotatedElement element = requireNonNull(ListenerAdvisor.annotatedElement(type, method.method()));
            Deduplicated annotation = requireNonNull(ListenerAdvisor.annotation(element));
            byAnnotation.computeIfAbsent(element, unused -> new ArrayList<>()).add(method.checking(() -> {
                guard.container().check(annotation, classLevel);
                return new ListenerMethod(method, annotation, guard.container().takesBatches());
            }));
        }
        List<Handler> handlers = new ArrayList<>();
        byAnnotation.forEach((element, sharing) -> {
            KafkaScope scope = sharing.get(0).guarded().checking(() -> scope(new Owner(bean, element), sharing, guard));
            sharing.forEach(method -> handlers.add(new Handler(scope, method)));
        });
        return handlers;
    }

    private KafkaScope scope(Owner owner, List<ListenerMethod> methods, ContainerGuard guard) {
        KafkaScope scope = opened.get(owner);
        if (scope != null) {
            scope.add(guard);
            return scope;
        }
        Deduplicator deduplicator = GuardedMethod.deduplicator(beans);
        Deduplicated annotation = methods.get(0).annotation();
        String name = requireNonNull(beans.resolveEmbeddedValue(annotation.scope()));
        ScopeDefinition definition = deduplicator
                .scope(name, annotation.effects())
                .owner(
                        methods.stream()
                                .map(method -> method.guarded().toString())
                                .distinct()
                                .collect(joining(", ")),
                        !annotation.reconciler().isEmpty());
        Stream.of(annotation.retryOn()).forEach(definition::retryOn);
        methods.forEach(method -> method.guarded().adoptTransaction(definition, deduplicator, beans));
        RecordKeys.Spec spec = new RecordKeys.Spec(
                annotation.messageId(),
                List.of(annotation.businessKey()),
                List.of(annotation.ignore()),
                // Retry topics reorder by design.
                annotation.ordered() && !guard.container().hasRetryTopics());
        DedupSettings.PerScope settings = deduplicator.settings().scope(name);
        List<Class<?>> payloadTypes =
                methods.stream().<Class<?>>map(ListenerMethod::payloadType).toList();
        scope = new KafkaScope(definition, new RecordKeys(name, spec, payloadTypes, settings), settings, guard);
        opened.put(owner, scope);
        return scope;
    }

    @Override
    public void close() {
        opened.values().forEach(KafkaScope::close);
    }
}
