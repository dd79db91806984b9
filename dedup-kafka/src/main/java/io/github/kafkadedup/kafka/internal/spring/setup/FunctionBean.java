package io.github.kafkadedup.kafka.internal.spring.setup;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.spi.GuardedMethod;
import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.kafka.internal.spring.listening.Dispatch;
import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.messaging.Message;
import org.springframework.messaging.converter.MessageConversionException;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/** Gives the lambda of an annotated {@code @Bean} method the shape of a listener: one method, and a reconciler beside it. */
final class FunctionBean implements Consumer<Object> {
    private final Consumer<Object> function;
    private final @Nullable Method reconciler;
    private final @Nullable Object configuration;

    private FunctionBean(Consumer<Object> function, @Nullable Method reconciler, @Nullable Object configuration) {
        this.function = function;
        this.reconciler = reconciler;
        this.configuration = configuration;
    }

    /** Returns null for any other bean. */
    static @Nullable FunctionConsumer guardIfAnnotated(
            Object bean, String name, ConfigurableListableBeanFactory beans) {
        if (!beans.containsBeanDefinition(name)
                || !(beans.getMergedBeanDefinition(name) instanceof RootBeanDefinition definition)) {
            return null;
        }
        Method factory = definition.getResolvedFactoryMethod();
        Deduplicated annotation = factory == null ? null : ListenerAdvisor.annotation(factory);
        if (factory == null || annotation == null) {
            return null;
        }
        GuardedMethod accept = new GuardedMethod(
                FunctionBean.class,
                ClassUtils.getMethod(FunctionBean.class, "accept", Object.class),
                factory.getDeclaringClass().getSimpleName() + "." + factory.getName());
        return accept.checking(() -> {
            ResolvableType parameter = parameterOf(factory);
            String owner = definition.getFactoryBeanName();
            Method reconciler = annotation.reconciler().isEmpty()
                    ? null
                    : GuardedMethod.findReconciler(
                            factory.getDeclaringClass(), annotation.reconciler(), parameter.toClass());
            @SuppressWarnings("unchecked")
            Consumer<Object> function = (Consumer<Object>) bean;
            Object proxy = new FunctionBean(function, reconciler, owner == null ? null : beans.getBean(owner))
                    .proxy(parameter);
            return new FunctionConsumer(
                    name, proxy, new Declaration(accept, factory, withOwnReconciler(annotation), parameter));
        });
    }

    private static ResolvableType parameterOf(Method factory) {
        Assert.state(
                factory.getReturnType() == Consumer.class,
                "on a @Bean method, only a java.util.function.Consumer can be. What a Function returns is sent after the commit, and a crash would lose it. Send from a Consumer instead");
        ResolvableType parameter = ResolvableType.forMethodReturnType(factory).getGeneric(0);
        Assert.state(
                !GuardedMethod.isAsynchronous(parameter.toClass()),
                "it is reactive, so its work would go on after the transaction has ended. Take one record at a time");
        return parameter;
    }

    private static Deduplicated withOwnReconciler(Deduplicated annotation) {
        Map<String, Object> attributes = new HashMap<>(AnnotationUtils.getAnnotationAttributes(annotation));
        attributes.put("reconciler", annotation.reconciler().isEmpty() ? "" : "reconcile");
        return AnnotationUtils.synthesizeAnnotation(attributes, Deduplicated.class, null);
    }

    private Object proxy(ResolvableType parameter) {
        Class<?> wanted = (parameter.toClass() == Message.class ? parameter.getGeneric(0) : parameter).toClass();
        ProxyFactory proxy = new ProxyFactory(this);
        proxy.addAdvice((MethodInterceptor) call -> {
            if (!call.getMethod().getName().equals("accept")) {
                return call.proceed();
            }
            // Where no converter fits, the function gets the bytes. Its failure on those must not count as a doubt.
            Object argument = call.getArguments()[0];
            if ((argument instanceof Message<?> message ? message.getPayload() : argument) instanceof byte[] bytes
                    && !wanted.isInstance(bytes)) {
                throw new MessageConversionException("The record cannot be converted to " + wanted.getName());
            }
            return Dispatch.enter(call);
        });
        return proxy.getProxy();
    }

    @Override
    public void accept(Object payload) {
        function.accept(payload);
    }

    @Nullable
    Verdict reconcile(Object payload) throws Throwable {
        return (Verdict) AopUtils.invokeJoinpointUsingReflection(
                configuration, requireNonNull(reconciler), new Object[] {payload});
    }
}
