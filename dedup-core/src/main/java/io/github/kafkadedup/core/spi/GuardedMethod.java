package io.github.kafkadedup.core.spi;

import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.Effects;
import io.github.kafkadedup.core.Verdict;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.BeanExpressionException;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.annotation.BeanFactoryAnnotationUtils;
import org.springframework.beans.factory.config.BeanExpressionContext;
import org.springframework.beans.factory.config.ConfigurableBeanFactory;
import org.springframework.context.expression.StandardBeanExpressionResolver;
import org.springframework.core.GenericTypeResolver;
import org.springframework.core.MethodParameter;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.AnnotatedMethod;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.transaction.TransactionManager;
import org.springframework.transaction.annotation.AnnotationTransactionAttributeSource;
import org.springframework.transaction.interceptor.TransactionAttribute;
import org.springframework.util.Assert;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.StringUtils;

/** An annotated method, with the checks that every adapter makes of one at start-up. */
public final class GuardedMethod {
    private static final Set<String> ASYNCHRONOUS = Set.of(
            "java.util.concurrent.Future",
            "java.util.concurrent.CompletionStage",
            "java.util.concurrent.Callable",
            "java.util.concurrent.Flow$Publisher",
            "org.reactivestreams.Publisher",
            "kotlin.coroutines.Continuation");

    private final Class<?> beanType;
    private final Method method;
    private final String name;

    public GuardedMethod(Class<?> beanType, Method method) {
        this(beanType, method, beanType.getSimpleName() + "." + method.getName());
    }

    /** Takes what messages call it. */
    public GuardedMethod(Class<?> beanType, Method method, String name) {
        this.name = name;
        this.beanType = beanType;
        this.method = AopUtils.getMostSpecificMethod(method, beanType);
    }

    public Method method() {
        return method;
    }

    /** Returns a parameter with the annotations and the generic types that it inherits. */
    public MethodParameter parameter(int index) {
        return new AnnotatedMethod(method).getMethodParameters()[index].withContainingClass(beanType);
    }

    public ResolvableType returnType() {
        return ResolvableType.forType(GenericTypeResolver.resolveType(method.getGenericReturnType(), beanType));
    }

    public void check(Runnable checks) {
        checking(() -> {
            checks.run();
            return true;
        });
    }

    /** Runs start-up work, and puts the method's name in front of whatever it refuses. */
    public <T> T checking(Supplier<T> work) {
        try {
            return work.get();
        } catch (IllegalArgumentException | IllegalStateException e) {
            throw new Refusal(this + " cannot be deduplicated: " + e.getMessage(), e.getCause());
        }
    }

    /** Refuses a method that a proxy cannot stand in front of, or whose work does not end when it returns. */
    public void requireInterceptable() {
        int modifiers = method.getModifiers();
        Assert.state(
                !Modifier.isPrivate(modifiers)
                        && !Modifier.isStatic(modifiers)
                        && !Modifier.isFinal(modifiers)
                        && !Modifier.isFinal(beanType.getModifiers()),
                "a proxy cannot intercept it. Remove private, static and final from the method, and final from its class");
        boolean asynchronous = Stream.concat(Stream.of(method.getReturnType()), Stream.of(method.getParameterTypes()))
                .anyMatch(GuardedMethod::isAsynchronous);
        Assert.state(
                !asynchronous && !hasAnnotationNamed("Async"),
                "it is asynchronous, so its work would go on after the transaction has ended."
                        + " Finish the work before the method returns");
        Assert.state(
                !hasAnnotationNamed("Retryable") && !hasAnnotationNamed("Retry"),
                "a retry around the method would repeat its effects within one attempt."
                        + " Remove that annotation: failures are retried safely without it");
    }

    /** By name, since the application need not have every one of these libraries. */
    public static boolean isAsynchronous(Class<?> type) {
        return ASYNCHRONOUS.contains(type.getName())
                || Stream.concat(Stream.ofNullable(type.getSuperclass()), Stream.of(type.getInterfaces()))
                        .anyMatch(GuardedMethod::isAsynchronous);
    }

    public boolean hasAnnotationNamed(String simpleName) {
        return Stream.of(method, beanType)
                .flatMap(element ->
                        MergedAnnotations.from(element, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY).stream())
                .anyMatch(annotation -> annotation.getType().getSimpleName().equals(simpleName));
    }

    /** Returns the action with the transaction that the method's own {@code @Transactional} asks for. */
    public Action adoptTransaction(Action action, BeanFactory beans) {
        TransactionAttribute wanted =
                new AnnotationTransactionAttributeSource(false).getTransactionAttribute(method, beanType);
        if (wanted == null) {
            return action;
        }
        String qualifier = wanted.getQualifier();
        TransactionManager manager = StringUtils.hasText(qualifier)
                ? BeanFactoryAnnotationUtils.qualifiedBeanOfType(beans, TransactionManager.class, qualifier)
                : beans.getBeanProvider(TransactionManager.class).getIfUnique();
        if (manager == null || manager.equals(engines(beans).transactionManager())) {
            return action.withTransaction(wanted);
        }
        Assert.state(
                action.effects() == Effects.EXTERNAL,
                "its @Transactional and the inbox use different transaction managers, so they could not commit"
                        + " together. Set dedup.jdbc.data-source and dedup.jdbc.transaction-manager to the"
                        + " method's, or declare its effects EXTERNAL");
        return action;
    }

    /** Returns the engines of the application's deduplicator, which exists only where there is a data source. */
    public static EngineRegistry engines(BeanFactory beans) {
        EngineRegistry.Owner deduplicator =
                beans.getBeanProvider(EngineRegistry.Owner.class).getIfAvailable();
        Assert.state(
                deduplicator != null,
                "there is no DataSource for the inbox. Add a JDBC driver and set spring.datasource.url");
        return EngineRegistry.of(deduplicator);
    }

    /**
     * Resolves the {@code ${…}} and {@code #{…}} in a scope's name.
     *
     * @param names what an expression can use beside the application's beans
     */
    public static String scopeName(String text, ConfigurableBeanFactory beans, Map<String, Object> names) {
        BeanExpressionContext context = new BeanExpressionContext(beans, null) {
            @Override
            public boolean containsObject(String key) {
                return names.containsKey(key) || super.containsObject(key);
            }

            @Override
            public @Nullable Object getObject(String key) {
                return names.containsKey(key) ? names.get(key) : super.getObject(key);
            }
        };
        try {
            // The application's resolver would keep the first of these contexts, and answer with its names.
            Object name = new StandardBeanExpressionResolver(beans.getBeanClassLoader())
                    .evaluate(beans.resolveEmbeddedValue(text), context);
            Assert.isTrue(
                    name != null,
                    "its scope, " + text + ", gives null. The bean is a proxy, so read its fields through getters");
            return name.toString();
        } catch (BeanExpressionException e) {
            throw new IllegalArgumentException(
                    "its scope, " + text + ", cannot be evaluated: "
                            + e.getMostSpecificCause().getMessage(),
                    e);
        }
    }

    /** Finds the named reconciler, or returns null for the empty name. */
    public @Nullable Method reconciler(String name) {
        Assert.isTrue(!name.equals(method.getName()), "it cannot be its own reconciler. Name another method");
        return name.isEmpty() ? null : findReconciler(beanType, name, method.getParameterTypes());
    }

    public static Method findReconciler(Class<?> type, String name, Class<?>... parameters) {
        Method found = ReflectionUtils.findMethod(type, name, parameters);
        if (found == null || found.getReturnType() != Verdict.class) {
            throw new IllegalArgumentException("its reconciler is missing. Add this method to the same class: Verdict "
                    + name + Stream.of(parameters).map(Class::getSimpleName).collect(joining(", ", "(", ")")));
        }
        return found;
    }

    /** Calls a reconciler on the bean behind an intercepted call. */
    public static @Nullable Verdict ask(Method reconciler, MethodInvocation call, @Nullable Object[] arguments)
            throws Throwable {
        return (Verdict) AopUtils.invokeJoinpointUsingReflection(call.getThis(), reconciler, arguments);
    }

    @Override
    public String toString() {
        return name;
    }

    /** Stops start-up. */
    private static final class Refusal extends RuntimeException {
        Refusal(String message, @Nullable Throwable cause) {
            super(message, cause);
        }
    }
}
