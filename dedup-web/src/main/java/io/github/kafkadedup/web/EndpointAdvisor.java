package io.github.kafkadedup.web;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.spi.GuardedMethod;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.Advisor;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.aop.support.StaticMethodMatcherPointcut;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.BeanFactoryAware;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.transaction.interceptor.TransactionInterceptor;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.function.SingletonSupplier;

/**
 * Stands directly in front of each annotated method and its transaction. Security and validation come before it, so
 * nothing is replayed to a caller whom they refuse, and a request that they refuse leaves its key free.
 *
 * <p>It has no order, and so comes after the post-processors that add those.
 */
final class EndpointAdvisor implements BeanPostProcessor, BeanFactoryAware, SmartInitializingSingleton {
    private final Advisor advisor = new DefaultPointcutAdvisor(
            new StaticMethodMatcherPointcut() {
                @Override
                public boolean matches(Method method, Class<?> type) {
                    return isAnnotated(AopUtils.getMostSpecificMethod(method, type));
                }
            },
            (MethodInterceptor) this::intercept);
    private final Map<Declared, Supplier<Endpoint>> endpoints = new ConcurrentHashMap<>();
    private @Nullable ConfigurableListableBeanFactory beans;

    private record Declared(Class<?> type, Method method) {
        static Declared of(Class<?> given, Method method) {
            Class<?> type = ClassUtils.getUserClass(given);
            return new Declared(type, AopUtils.getMostSpecificMethod(method, type));
        }
    }

    private static boolean isAnnotated(Method method) {
        return AnnotatedElementUtils.hasAnnotation(method, Idempotent.class)
                || AnnotatedElementUtils.hasAnnotation(method, SubmitLock.class);
    }

    @Override
    public void setBeanFactory(BeanFactory beans) {
        this.beans = (ConfigurableListableBeanFactory) beans;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        Class<?> type = ClassUtils.getUserClass(AopUtils.getTargetClass(bean));
        if (!AnnotationUtils.isCandidateClass(type, Idempotent.class)) {
            return bean;
        }
        Method[] methods = ReflectionUtils.getUniqueDeclaredMethods(
                type, ReflectionUtils.USER_DECLARED_METHODS.and(EndpointAdvisor::isAnnotated));
        for (Method method : methods) {
            GuardedMethod guarded = new GuardedMethod(type, method);
            guarded.check(() -> Endpoint.check(guarded));
            endpoints.putIfAbsent(
                    Declared.of(type, method),
                    SingletonSupplier.of(() -> guarded.checking(() -> new Endpoint(guarded, requireNonNull(beans)))));
        }
        return methods.length == 0 ? bean : advise(bean);
    }

    private Object advise(Object bean) {
        if (bean instanceof Advised proxy && !proxy.isFrozen()) {
            List<Advisor> transactions = Stream.of(proxy.getAdvisors())
                    .filter(each -> each.getAdvice() instanceof TransactionInterceptor)
                    .toList();
            transactions.forEach(proxy::removeAdvisor);
            proxy.addAdvisor(advisor);
            transactions.forEach(proxy::addAdvisor);
            return bean;
        }
        ProxyFactory factory = new ProxyFactory(bean);
        factory.setProxyTargetClass(true);
        factory.addAdvisor(advisor);
        return factory.getProxy(requireNonNull(beans).getBeanClassLoader());
    }

    @Override
    public void afterSingletonsInstantiated() {
        // Opened only now, so that a post-processor does not create the data source ahead of its time.
        endpoints.values().forEach(endpoint -> requireNonNull(endpoint.get()));
    }

    boolean guards(Class<?> type, Method method) {
        return endpoints.containsKey(Declared.of(type, method));
    }

    Optional<IdempotentEndpoint> byScope(String scope) {
        return endpoints.values().stream()
                .flatMap(endpoint -> Stream.ofNullable(endpoint.get().idempotent()))
                .filter(endpoint -> endpoint.scope().equals(scope))
                .findFirst();
    }

    private @Nullable Object intercept(MethodInvocation call) throws Throwable {
        Declared key = Declared.of(requireNonNull(call.getThis()).getClass(), call.getMethod());
        return requireNonNull(endpoints.get(key)).get().handle(Exchange.current(), call);
    }
}
