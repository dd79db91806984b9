package io.github.kafkadedup.web;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.boot.DedupAutoConfiguration;
import jakarta.servlet.Filter;
import java.util.Map;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.web.servlet.handler.MappedInterceptor;
import org.springframework.web.servlet.handler.SimpleUrlHandlerMapping;

/** Makes {@link Idempotent} and {@link SubmitLock} work. */
@AutoConfiguration(after = DedupAutoConfiguration.class)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
public final class DedupWebAutoConfiguration {
    private DedupWebAutoConfiguration() {}

    @Bean
    static EndpointAdvisor dedupEndpointAdvisor() {
        return new EndpointAdvisor();
    }

    /** Last of all filters, so that whatever the others do to a response is done to a replayed one too. */
    @Bean
    static Filter dedupExchangeFilter() {
        return new ExchangeFilter();
    }

    @Bean
    static MappedInterceptor dedupExchangeInterceptor(EndpointAdvisor advisor, DedupSettings settings) {
        return new MappedInterceptor(
                null,
                new ExchangeInterceptor(
                        advisor, settings.getWeb().getMaxRequestSize().toBytes()));
    }

    @Bean
    static SimpleUrlHandlerMapping dedupStatusMapping(EndpointAdvisor advisor, DedupSettings settings) {
        DedupSettings.Web web = settings.getWeb();
        return new SimpleUrlHandlerMapping(
                web.isAcceptWhileRunning()
                        ? Map.of(web.getStatusPath() + "/*/*", new StatusResource(advisor))
                        : Map.of(),
                -1);
    }
}
