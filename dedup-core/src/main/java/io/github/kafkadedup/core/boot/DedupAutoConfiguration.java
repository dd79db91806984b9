package io.github.kafkadedup.core.boot;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.metrics.DedupMetrics;
import io.github.kafkadedup.core.metrics.HealthReport;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.binder.MeterBinder;
import javax.sql.DataSource;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingClass;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.sql.init.dependency.DependsOnDatabaseInitialization;
import org.springframework.context.ApplicationContext;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Provides the {@link Deduplicator} and the {@link Operator}. It names Boot's packages of both 3.5 and 4. */
@AutoConfiguration(
        afterName = {
            "org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration",
            "org.springframework.boot.autoconfigure.jdbc.DataSourceAutoConfiguration"
        })
@EnableConfigurationProperties(DedupSettings.class)
public final class DedupAutoConfiguration {
    private DedupAutoConfiguration() {}

    @Bean
    @ConditionalOnMissingBean
    @ConditionalOnBean(DataSource.class)
    @DependsOnDatabaseInitialization
    static Deduplicator deduplicator(ConfigurableListableBeanFactory beans, DedupSettings settings) {
        return new DeduplicatorAssembly(beans, settings).build();
    }

    @Bean
    @ConditionalOnMissingBean
    @ConditionalOnBean(Deduplicator.class)
    static Operator dedupOperator(Deduplicator deduplicator) {
        return deduplicator.operator();
    }

    @Bean
    static RollbackCauses dedupRollbackCauses() {
        return new RollbackCauses();
    }

    @Bean
    @ConditionalOnBean(Deduplicator.class)
    static SmartLifecycle dedupLifecycle(Deduplicator deduplicator) {
        return new DedupLifecycle(deduplicator);
    }

    @Bean
    @ConditionalOnBean(Deduplicator.class)
    static ShutdownSignal dedupShutdownSignal(Deduplicator deduplicator, ApplicationContext context) {
        return new ShutdownSignal(deduplicator, context);
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(MeterBinder.class)
    @ConditionalOnBean(DataSource.class)
    static class Meters {
        @Bean
        SmartInitializingSingleton dedupMetrics(Deduplicator deduplicator, ObjectProvider<MeterRegistry> registry) {
            // Not a MeterBinder bean: the data source may itself be waiting for the registry.
            return () -> registry.ifUnique(new DedupMetrics(deduplicator)::bindTo);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(org.springframework.boot.health.contributor.HealthIndicator.class)
    @ConditionalOnBean(DataSource.class)
    static class Boot4Health {
        @Bean
        org.springframework.boot.health.contributor.HealthIndicator dedupHealthIndicator(Deduplicator deduplicator) {
            return () -> {
                HealthReport report = HealthReport.of(deduplicator);
                return org.springframework.boot.health.contributor.Health.status(report.status())
                        .withDetails(report.details())
                        .build();
            };
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(org.springframework.boot.actuate.health.HealthIndicator.class)
    @ConditionalOnMissingClass("org.springframework.boot.health.contributor.HealthIndicator")
    @ConditionalOnBean(DataSource.class)
    static class Boot3Health {
        @Bean
        org.springframework.boot.actuate.health.HealthIndicator dedupHealthIndicator(Deduplicator deduplicator) {
            return () -> {
                HealthReport report = HealthReport.of(deduplicator);
                return org.springframework.boot.actuate.health.Health.status(report.status())
                        .withDetails(report.details())
                        .build();
            };
        }
    }
}
