package io.github.kafkadedup.kafka.internal.spring.setup;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.GuardedMethod;
import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.kafka.internal.record.RecordKeys;
import io.github.kafkadedup.kafka.internal.source.KafkaClients;
import io.github.kafkadedup.kafka.internal.source.KafkaScope;
import io.github.kafkadedup.kafka.internal.spring.listening.ContainerSubscription;
import io.github.kafkadedup.kafka.internal.spring.listening.GuardedListener;
import io.github.kafkadedup.kafka.internal.spring.listening.ListenerMethod;
import java.lang.reflect.AnnotatedElement;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;

/** Opens one scope for each annotation. Several containers may feed it: retry topics, or repeated listeners. */
final class ListenerScopes implements AutoCloseable {
    private final ConfigurableListableBeanFactory beans;
    private final Map<Owner, KafkaScope> opened = new LinkedHashMap<>();

    private final KafkaClients clients = new KafkaClients();

    private record Owner(Object bean, AnnotatedElement element) {}

    ListenerScopes(ConfigurableListableBeanFactory beans) {
        this.beans = beans;
    }

    List<GuardedListener> handlers(
            Object bean,
            Class<?> type,
            List<GuardedMethod> methods,
            ContainerSubscription subscription,
            boolean classLevel) {
        Map<AnnotatedElement, List<ListenerMethod>> byAnnotation = new LinkedHashMap<>();
        for (GuardedMethod method : methods) {
            AnnotatedElement element = requireNonNull(ListenerAdvisor.annotatedElement(type, method.method()));
            Deduplicated annotation = requireNonNull(ListenerAdvisor.annotation(element));
            byAnnotation.computeIfAbsent(element, unused -> new ArrayList<>()).add(method.checking(() -> {
                ContainerChecks.check(subscription.container(), annotation, classLevel);
                return new ListenerMethod(
                        method, annotation, subscription.container().takesBatches());
            }));
        }
        List<GuardedListener> handlers = new ArrayList<>();
        byAnnotation.forEach((element, sharing) -> {
            KafkaScope scope = sharing.get(0)
                    .guarded()
                    .checking(() -> scope(new Owner(bean, element), sharing, subscription, byAnnotation.size() == 1));
            sharing.forEach(method -> handlers.add(new GuardedListener(scope, method)));
        });
        return handlers;
    }

    private KafkaScope scope(
            Owner owner, List<ListenerMethod> methods, ContainerSubscription subscription, boolean onlyScope) {
        EngineRegistry engines = GuardedMethod.engines(beans);
        Deduplicated annotation = methods.get(0).annotation();
        String name = requireNonNull(beans.resolveEmbeddedValue(annotation.scope()));
        int parallelism = KafkaScope.parallelism(engines, name, annotation.parallelism());
        if (parallelism > 1) {
            ContainerChecks.checkParallel(subscription.container(), annotation, onlyScope);
        }
        KafkaScope scope = opened.get(owner);
        if (scope != null) {
            scope.add(subscription);
            return scope;
        }
        String code = methods.stream()
                .map(method -> method.guarded().toString())
                .distinct()
                .collect(joining(", "));
        Action action = new Action(
                name,
                annotation.effects(),
                code,
                List.of(annotation.retryOn()),
                !annotation.reconciler().isEmpty());
        for (ListenerMethod method : methods) {
            action = method.guarded().adoptTransaction(action, beans);
        }
        RecordKeys.Spec spec = new RecordKeys.Spec(
                annotation.messageId(),
                List.of(annotation.businessKey()),
                List.of(annotation.ignore()),
                // Retry topics reorder by design.
                annotation.ordered() && !subscription.container().hasRetryTopics());

        List<Class<?>> payloadTypes =
                methods.stream().<Class<?>>map(ListenerMethod::payloadType).toList();
        scope = new KafkaScope(engines, clients, action, spec, payloadTypes, parallelism, subscription);
        opened.put(owner, scope);
        return scope;
    }

    @Override
    public void close() {
        opened.values().forEach(KafkaScope::close);
        clients.close();
    }
}
