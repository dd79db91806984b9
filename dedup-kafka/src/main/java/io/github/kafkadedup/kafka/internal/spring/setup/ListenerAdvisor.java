package io.github.kafkadedup.kafka.internal.spring.setup;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.spi.GuardedMethod;
import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.kafka.internal.spring.listening.Dispatch;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.autoproxy.AbstractBeanFactoryAwareAdvisingPostProcessor;
import org.springframework.aop.support.AopUtils;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.aop.support.StaticMethodMatcherPointcut;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.kafka.annotation.KafkaHandler;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.KafkaListeners;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Stands in front of each deduplicated method, ahead of other advice. There it sees the converted arguments, and is
 * inside any {@code KafkaListenerErrorHandler}, so that a failure which that swallows has still rolled back.
 */
public final class ListenerAdvisor extends AbstractBeanFactoryAwareAdvisingPostProcessor {
    private final Map<Method, GuardedMethod> unbound = new ConcurrentHashMap<>();

    private final List<FunctionConsumer> functions = new CopyOnWriteArrayList<>();
    private @Nullable ConfigurableListableBeanFactory beans;

    public ListenerAdvisor() {
        StaticMethodMatcherPointcut annotated = new StaticMethodMatcherPointcut() {
            @Override
            public boolean matches(Method method, Class<?> type) {
                return annotatedElement(type, method) != null;
            }
        };
        annotated.setClassFilter(type -> AnnotationUtils.isCandidateClass(type, Deduplicated.class));
        advisor = new DefaultPointcutAdvisor(annotated, (MethodInterceptor) Dispatch::enter);
        setBeforeExistingAdvisors(true);
        setProxyTargetClass(true);
        // After the proxies for @Transactional, and before Spring Kafka takes the bean as a listener.
        setOrder(Ordered.LOWEST_PRECEDENCE - 100);
    }

    @Override
    public void setBeanFactory(BeanFactory beans) {
        super.setBeanFactory(beans);
        this.beans = (ConfigurableListableBeanFactory) beans;
    }

    /** Returns the method or class whose annotation applies to a method, or null. */
    static @Nullable AnnotatedElement annotatedElement(Class<?> type, Method given) {
        Method method = AopUtils.getMostSpecificMethod(given, type);
        if (annotation(method) != null) {
            // On a @Bean method it is about the function that the method makes.
            return AnnotatedElementUtils.hasAnnotation(method, Bean.class) ? null : method;
        }
        return annotation(type) != null && listens(method) ? type : null;
    }

    static @Nullable Deduplicated annotation(AnnotatedElement element) {
        return AnnotatedElementUtils.findMergedAnnotation(element, Deduplicated.class);
    }

    private static boolean listens(Method method) {
        return Stream.of(KafkaListener.class, KafkaListeners.class, KafkaHandler.class)
                .anyMatch(type -> AnnotatedElementUtils.hasAnnotation(method, type));
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String beanName) {
        FunctionConsumer function = FunctionConsumer.ofBeanMethod(bean, beanName, requireNonNull(beans));
        if (function != null) {
            functions.add(function);
            return function.bean();
        }
        Class<?> type = ClassUtils.getUserClass(AopUtils.getTargetClass(bean));
        if (!AnnotationUtils.isCandidateClass(type, Deduplicated.class)) {
            return bean;
        }
        List<Method> methods = annotatedMethods(type);
        Assert.state(
                !methods.isEmpty() || annotation(type) == null,
                () -> type.getSimpleName() + " is @Deduplicated, but has no @KafkaListener or @KafkaHandler method");
        for (Method method : methods) {
            GuardedMethod guarded = new GuardedMethod(type, method);
            guarded.check(() -> {
                guarded.requireInterceptable();
                Assert.state(
                        listens(method) || isFunction(type, method),
                        "it is no listener. Add @KafkaListener or @KafkaHandler");
            });
            if (listens(method)) {
                unbound.put(guarded.method(), guarded);
            }
        }
        Object proxy = methods.isEmpty() ? bean : super.postProcessAfterInitialization(bean, beanName);
        methods.stream()
                .filter(method -> !listens(method))
                .forEach(method -> functions.add(
                        new FunctionConsumer(beanName, proxy, Declaration.of(type, method), requireNonNull(beans))));
        return proxy;
    }

    static List<Method> annotatedMethods(Class<?> type) {
        return Stream.of(ReflectionUtils.getUniqueDeclaredMethods(type, ReflectionUtils.USER_DECLARED_METHODS))
                .filter(method -> annotatedElement(type, method) != null)
                .toList();
    }

    private static boolean isFunction(Class<?> type, Method method) {
        return method.getParameterCount() == 1
                && ((Consumer.class.isAssignableFrom(type) && method.getName().equals("accept"))
                        || (Function.class.isAssignableFrom(type)
                                && method.getName().equals("apply")));
    }

    /** Returns the function beans that are annotated, in either way. */
    List<FunctionConsumer> functions() {
        return List.copyOf(functions);
    }

    void bind(Object bean, GuardedMethod method) {
        Assert.state(
                bean instanceof Advised proxy && proxy.indexOf(requireNonNull(advisor)) >= 0,
                "Spring Kafka has the bean without our proxy. Do not create it before the bean post-processors");
        unbound.remove(method.method());
    }

    /** A method that no container was guarded for would look protected and not be. */
    void requireAllBound() {
        if (!requireNonNull(beans).containsBean("dedupStreamBindings")) {
            functions.forEach(function -> function.declaration().method().check(() -> {
                throw new IllegalStateException(
                        "it is no listener. Add @KafkaListener or, for a function, spring-cloud-stream-binder-kafka");
            }));
        }
        unbound.values()
                .forEach(method -> method.check(() -> {
                    throw new IllegalStateException("no listener container was registered for it through the usual"
                            + " KafkaListenerEndpointRegistrar. Check that @EnableKafka is in effect, and that no"
                            + " KafkaListenerConfigurer replaces the registry afterwards");
                }));
    }
}
