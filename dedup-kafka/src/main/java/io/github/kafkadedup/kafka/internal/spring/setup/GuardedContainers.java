package io.github.kafkadedup.kafka.internal.spring.setup;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.spi.Action;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.GuardedMethod;
import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.kafka.internal.record.RecordKeys;
import io.github.kafkadedup.kafka.internal.source.KafkaScope;
import io.github.kafkadedup.kafka.internal.source.OpenScopes;
import io.github.kafkadedup.kafka.internal.spring.container.SpringContainer;
import io.github.kafkadedup.kafka.internal.spring.listening.ContainerSubscription;
import io.github.kafkadedup.kafka.internal.spring.listening.GuardedListener;
import io.github.kafkadedup.kafka.internal.spring.listening.ListenerMethod;
import java.lang.reflect.AnnotatedElement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.MessageListenerContainer;

/** Guards containers, and has each join the scopes of its methods until it is released. */
public final class GuardedContainers implements DisposableBean {
    private final ConfigurableApplicationContext context;
    private final ConfigurableListableBeanFactory beans;
    private final Map<ContainerSubscription, OpenScopes> joined = new ConcurrentHashMap<>();

    public GuardedContainers(ConfigurableApplicationContext context) {
        this.context = context;
        this.beans = context.getBeanFactory();
    }

    /** Takes a container that has its listener, and has not started. */
    public ContainerSubscription guard(
            Object bean, List<Declaration> declarations, MessageListenerContainer container, boolean classLevel) {
        Declaration first = declarations.get(0);
        ContainerSubscription subscription =
                first.method().checking(() -> new ContainerSubscription(SpringContainer.of(container)));
        Map<AnnotatedElement, List<ListenerMethod>> byAnnotation = new LinkedHashMap<>();
        for (Declaration declared : declarations) {
            byAnnotation
                    .computeIfAbsent(declared.code(), unused -> new ArrayList<>())
                    .add(declared.method().checking(() -> {
                        ContainerChecks.check(subscription.container(), declared.annotation(), classLevel);
                        ListenerMethod method = new ListenerMethod(
                                declared.method(),
                                declared.annotation(),
                                declared.parameter(),
                                subscription.container().takesBatches());
                        if (method.replies()) {
                            GuardedMethod.engines(context.getBeanFactory())
                                    .requireStorable(
                                            declared.method().returnType().getType());
                        }
                        return method;
                    }));
        }
        try {
            byAnnotation.forEach((code, methods) -> {
                KafkaScope scope = methods.get(0)
                        .guarded()
                        .checking(() -> join(subscription, bean, code, methods, byAnnotation.size() == 1));
                methods.forEach(method -> subscription.add(new GuardedListener(scope, method)));
            });
            ContainerInstaller.install(subscription, first.annotation().groupCommit(), context);
        } catch (RuntimeException refused) {
            release(subscription);
            throw refused;
        }
        return subscription;
    }

    private KafkaScope join(
            ContainerSubscription subscription,
            Object bean,
            AnnotatedElement code,
            List<ListenerMethod> methods,
            boolean onlyScope) {
        EngineRegistry engines = GuardedMethod.engines(beans);
        Deduplicated annotation = methods.get(0).annotation();
        String name = scopeName(bean, code, annotation);
        int parallelism = KafkaScope.parallelism(engines, name, annotation.parallelism());
        if (parallelism > 1) {
            ContainerChecks.checkParallel(subscription.container(), annotation, onlyScope);
        }
        String owner = methods.stream()
                .map(method -> method.guarded().toString())
                .distinct()
                .collect(joining(", "));
        Action action = new Action(
                name,
                annotation.effects(),
                owner,
                List.of(annotation.retryOn()),
                !annotation.reconciler().isEmpty());
        for (ListenerMethod method : methods) {
            action = method.guarded().adoptTransaction(action, beans);
        }
        RecordKeys.Spec keys = new RecordKeys.Spec(
                requireNonNullElse(beans.resolveEmbeddedValue(annotation.tenant()), ""),
                annotation.messageId(),
                List.of(annotation.businessKey()),
                List.of(annotation.ignore()),
                // Retry topics reorder by design.
                annotation.ordered() && !subscription.container().hasRetryTopics());
        List<Class<?>> payloadTypes =
                methods.stream().<Class<?>>map(ListenerMethod::payloadType).toList();
        OpenScopes scopes = OpenScopes.of(engines);
        joined.put(subscription, scopes);
        return scopes.join(new OpenScopes.Member(
                subscription,
                new KafkaScope.Definition(action, keys, payloadTypes, parallelism),
                bean,
                code,
                isFixed(bean)));
    }

    /** An expression knows the bean under the same name as those of its {@code @KafkaListener} do. */
    public String scopeName(Object bean, AnnotatedElement code, Deduplicated annotation) {
        Map<String, Object> names = new HashMap<>(Map.of("__listener", bean));
        Stream.of(code, AopUtils.getTargetClass(bean))
                .flatMap(element ->
                        AnnotatedElementUtils.findMergedRepeatableAnnotations(element, KafkaListener.class).stream())
                .forEach(listener -> names.put(listener.beanRef(), bean));
        return GuardedMethod.scopeName(annotation.scope(), beans, names);
    }

    /** A function starts as soon as it is bound, and a prototype or a lazy bean may be made at any time. */
    private boolean isFixed(Object bean) {
        return !(bean instanceof java.util.function.Consumer)
                && isSingleton(bean)
                && Stream.of(beans.getBeanDefinitionNames())
                        .filter(name -> !beans.getMergedBeanDefinition(name).isSingleton()
                                || beans.getMergedBeanDefinition(name).isLazyInit())
                        .map(name -> beans.getType(name, false))
                        .noneMatch(type -> type != null
                                && !ListenerAdvisor.annotatedMethods(type).isEmpty());
    }

    @SuppressWarnings("ReferenceEquality")
    private boolean isSingleton(Object bean) {
        return Stream.of(beans.getSingletonNames())
                .anyMatch(name -> !beans.isCurrentlyInCreation(name) && beans.getSingleton(name) == bean);
    }

    /** Called when the container has stopped for good. */
    public void release(ContainerSubscription subscription) {
        OpenScopes scopes = joined.remove(subscription);
        if (scopes != null) {
            scopes.leave(subscription);
        }
    }

    @Override
    public void destroy() {
        List.copyOf(joined.keySet()).forEach(this::release);
    }
}
