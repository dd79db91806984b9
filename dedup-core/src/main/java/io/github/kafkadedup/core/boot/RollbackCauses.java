package io.github.kafkadedup.core.boot;

import io.github.kafkadedup.core.internal.transaction.RollbackCause;
import java.util.stream.IntStream;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.Advisor;
import org.springframework.aop.framework.Advised;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.Ordered;
import org.springframework.transaction.interceptor.TransactionInterceptor;

/** Stands in front of the advice of {@code @Transactional}, to learn which exception has doomed a transaction. */
final class RollbackCauses implements BeanPostProcessor, Ordered {
    private static final MethodInterceptor NOTING = call -> {
        try {
            return call.proceed();
        } catch (Throwable failure) {
            RollbackCause.note(failure);
            throw failure;
        }
    };

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof Advised proxy && !proxy.isFrozen() && proxy.indexOf(NOTING) < 0) {
            Advisor[] advisors = proxy.getAdvisors();
            IntStream.range(0, advisors.length)
                    .filter(index -> advisors[index].getAdvice() instanceof TransactionInterceptor)
                    .findFirst()
                    .ifPresent(index -> proxy.addAdvice(index, NOTING));
        }
        return bean;
    }

    /** Without an order it would be made while proxies are being made already, which has other beans made too early. */
    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }
}
