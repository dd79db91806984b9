package io.github.kafkadedup.core.boot;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Method;
import java.util.function.Predicate;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.context.event.ApplicationListenerMethodAdapter;
import org.springframework.context.support.AbstractApplicationContext;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.core.env.Environment;
import org.springframework.transaction.event.TransactionalApplicationListener;
import org.springframework.util.ReflectionUtils;

/** The listeners whose events Spring Modulith's registry stores with the transaction. */
record ModulithEvents(ConfigurableListableBeanFactory beans) implements Predicate<TransactionalApplicationListener<?>> {
    private static final String MULTICASTER = AbstractApplicationContext.APPLICATION_EVENT_MULTICASTER_BEAN_NAME;

    static boolean areStored(ConfigurableListableBeanFactory beans) {
        Class<?> multicaster = beans.containsBean(MULTICASTER) ? beans.getType(MULTICASTER) : null;
        return multicaster != null
                && multicaster
                        .getName()
                        .matches("org\\.springframework\\.modulith\\..*\\.PersistentApplicationEventMulticaster");
    }

    /** The registry takes every listener, unless it is set to take only the methods with one annotation. */
    @Override
    public boolean test(TransactionalApplicationListener<?> listener) {
        String annotation =
                beans.getBean(Environment.class).getProperty("spring.modulith.events.registry-trigger-annotation", "");
        if (annotation.isBlank() || !(listener instanceof ApplicationListenerMethodAdapter)) {
            return annotation.isBlank();
        }
        Method getter =
                requireNonNull(ReflectionUtils.findMethod(ApplicationListenerMethodAdapter.class, "getTargetMethod"));
        ReflectionUtils.makeAccessible(getter);
        return MergedAnnotations.from((Method) requireNonNull(ReflectionUtils.invokeMethod(getter, listener)))
                .isPresent(annotation);
    }
}
