package io.github.kafkadedup.stream.spi;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Verdict;
import io.github.kafkadedup.core.spi.GuardedMethod;
import java.lang.reflect.Method;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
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
public abstract sealed class FunctionBean {
    /** The name of the reconciler beside the method. */
    public static final String RECONCILER = "reconcile";

    private final @Nullable Method reconciler;
    private final @Nullable Object configuration;

    private FunctionBean(@Nullable Method reconciler, @Nullable Object configuration) {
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
        boolean hasResult = Function.class.isAssignableFrom(factory.getReturnType());
        Class<?> type = hasResult ? OfFunction.class : OfConsumer.class;
        GuardedMethod method = new GuardedMethod(
                type,
                ClassUtils.getMethod(type, hasResult ? "apply" : "accept", Object.class),
                factory.getDeclaringClass().getSimpleName() + "." + factory.getName());
        return method.checking(() -> {
            ResolvableType parameter = parameterOf(factory, hasResult ? Function.class : Consumer.class);
            Method reconciler = reconcilerName.isEmpty()
                    ? null
                    : GuardedMethod.findReconciler(factory.getDeclaringClass(), reconcilerName, parameter.toClass());
            @SuppressWarnings("unchecked")
            FunctionBean shaped = hasResult
                    ? new OfFunction((Function<Object, @Nullable Object>) bean, reconciler, configuration)
                    : new OfConsumer((Consumer<Object>) bean, reconciler, configuration);
            return new Shaped(shaped.proxy(parameter, guard), method, parameter);
        });
    }

    private static ResolvableType parameterOf(Method factory, Class<?> kind) {
        ResolvableType function = ResolvableType.forMethodReturnType(factory).as(kind);
        Assert.state(
                function.resolve() != null,
                "on a @Bean method, only a Consumer or a Function of java.util.function can be");
        Assert.state(
                Stream.of(function.getGenerics()).noneMatch(each -> GuardedMethod.isAsynchronous(each.toClass())),
                "it is reactive, so its work would go on after the transaction has ended. Take one record at a time");
        return function.getGeneric(0);
    }

    private Object proxy(ResolvableType parameter, MethodInterceptor guard) {
        Class<?> wanted = (parameter.toClass() == Message.class ? parameter.getGeneric(0) : parameter).toClass();
        ProxyFactory proxy = new ProxyFactory(this);
        proxy.addAdvice((MethodInterceptor) call -> {
            if (!call.getMethod().getDeclaringClass().isInterface()
                    || call.getMethod().isDefault()) {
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

    static final class OfConsumer extends FunctionBean implements Consumer<Object> {
        private final Consumer<Object> consumer;

        private OfConsumer(Consumer<Object> consumer, @Nullable Method reconciler, @Nullable Object configuration) {
            super(reconciler, configuration);
            this.consumer = consumer;
        }

        @Override
        public void accept(Object payload) {
            consumer.accept(payload);
        }
    }

    static final class OfFunction extends FunctionBean implements Function<Object, @Nullable Object> {
        private final Function<Object, @Nullable Object> function;

        private OfFunction(
                Function<Object, @Nullable Object> function,
                @Nullable Method reconciler,
                @Nullable Object configuration) {
            super(reconciler, configuration);
            this.function = function;
        }

        @Override
        public @Nullable Object apply(Object payload) {
            return function.apply(payload);
        }
    }

    @Nullable
    Verdict reconcile(Object payload) throws Throwable {
        return (Verdict) AopUtils.invokeJoinpointUsingReflection(
                configuration, requireNonNull(reconciler), new Object[] {payload});
    }
}
