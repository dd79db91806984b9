package io.github.kafkadedup.stream.spi;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.spi.GuardedMethod;
import java.lang.reflect.Method;
import java.util.function.Consumer;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.ResolvableType;
import org.springframework.messaging.Message;
import org.springframework.messaging.converter.MessageConversionException;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/** Gives the lambda of an annotated {@code @Bean} method the shape of a listener: one method, and a reconciler beside it. */
public final class FunctionBean implements Consumer<Object> {
    /** The name of the reconciler beside the method. */
    public static final String RECONCILER = "reconcile";

    private final Consumer<Object> function;
    private final @Nullable Method reconciler;
    private final @Nullable Object configuration;

    private FunctionBean(Consumer<Object> function, @Nullable Method reconciler, @Nullable Object configuration) {
        this.function = function;
        this.reconciler = reconciler;
        this.configuration = configuration;
    }

    /**
     * A function in that shape.
     *
     * @param parameter the type that it takes
     */
    public record Shaped(Object proxy, GuardedMethod method, ResolvableType parameter) {}

    /**
     * Takes the bean, the method that has made it and that method's own bean, and what stands in front of each call.
     *
     * @param reconcilerName empty where it has none
     */
    public static Shaped shape(
            Object bean,
            Method factory,
            @Nullable Object configuration,
            String reconcilerName,
            MethodInterceptor guard) {
        GuardedMethod accept = new GuardedMethod(
                FunctionBean.class,
                ClassUtils.getMethod(FunctionBean.class, "accept", Object.class),
                factory.getDeclaringClass().getSimpleName() + "." + factory.getName());
        return accept.checking(() -> {
            ResolvableType parameter = parameterOf(factory);
            Method reconciler = reconcilerName.isEmpty()
                    ? null
                    : GuardedMethod.findReconciler(factory.getDeclaringClass(), reconcilerName, parameter.toClass());
            @SuppressWarnings("unchecked")
            Consumer<Object> function = (Consumer<Object>) bean;
            return new Shaped(
                    new FunctionBean(function, reconciler, configuration).proxy(parameter, guard), accept, parameter);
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

    private Object proxy(ResolvableType parameter, MethodInterceptor guard) {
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
            return guard.invoke(call);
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
