package io.github.kafkadedup.kafka.internal.spring.setup;

import io.github.kafkadedup.core.spi.GuardedMethod;
import io.github.kafkadedup.kafka.Deduplicated;
import io.github.kafkadedup.kafka.internal.spring.container.SpringContainer;
import io.github.kafkadedup.kafka.internal.spring.listening.ContainerSubscription;
import io.github.kafkadedup.kafka.internal.spring.listening.Dispatch;
import io.github.kafkadedup.stream.spi.FunctionBean;
import io.github.kafkadedup.stream.spi.StreamHost;
import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.util.Assert;

/** A deduplicated {@code Consumer} or {@code Function} bean, which Spring Cloud Stream binds by its name. */
record FunctionConsumer(String name, Object bean, Declaration declaration, BeanFactory beans)
        implements StreamHost.GuardedFunction {
    /** Returns null for any bean but the function of an annotated {@code @Bean} method. */
    static @Nullable FunctionConsumer ofBeanMethod(Object bean, String name, ConfigurableListableBeanFactory beans) {
        if (!beans.containsBeanDefinition(name)
                || !(beans.getMergedBeanDefinition(name) instanceof RootBeanDefinition definition)) {
            return null;
        }
        Method factory = definition.getResolvedFactoryMethod();
        Deduplicated annotation = factory == null ? null : ListenerAdvisor.annotation(factory);
        if (factory == null || annotation == null) {
            return null;
        }
        String owner = definition.getFactoryBeanName();
        FunctionBean.Shaped shaped = FunctionBean.shape(
                bean, factory, owner == null ? null : beans.getBean(owner), annotation.reconciler(), Dispatch::enter);
        Map<String, Object> attributes = new HashMap<>(AnnotationUtils.getAnnotationAttributes(annotation));
        attributes.put("reconciler", annotation.reconciler().isEmpty() ? "" : FunctionBean.RECONCILER);
        Deduplicated own = AnnotationUtils.synthesizeAnnotation(attributes, Deduplicated.class, null);
        return new FunctionConsumer(
                name, shaped.proxy(), new Declaration(shaped.method(), factory, own, shaped.parameter()), beans);
    }

    @Override
    public <T> T checking(Supplier<T> check) {
        return declaration.method().checking(check);
    }

    @Override
    public void announceScope() {

        GuardedMethod.engines(beans)
                .settings()
                .scope(containers().scopeName(bean, declaration.code(), declaration.annotation()))
                .setOpenedLater(true);
    }

    @Override
    public Runnable guard(AbstractMessageListenerContainer<?, ?> container) {
        checking(() -> {
            Assert.state(
                    SpringContainer.of(container).transactionManager() == null,
                    "its binder has Kafka transactions, and would drop a record that keeps failing. Remove them: sends commit with the database");
            return true;
        });
        GuardedContainers containers = containers();
        ContainerSubscription subscription = containers.guard(bean, List.of(declaration), container, false);
        return () -> containers.release(subscription);
    }

    private GuardedContainers containers() {
        return beans.getBean(GuardedContainers.class);
    }
}
