package io.github.kafkadedup.web;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.boot.DedupAutoConfiguration;
import jakarta.servlet.Filter;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Map;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.HandlerInterceptor;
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
        return new MappedInterceptor(null, new HandlerInterceptor() {
            @Override
            public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler)
                    throws IOException, ServletException {
                return !(handler instanceof HandlerMethod method
                                && advisor.guards(method.getBeanType(), method.getMethod()))
                        || Exchange.current()
                                .begin(
                                        request,
                                        response,
                                        method,
                                        settings.getWeb().getMaxRequestSize().toBytes());
            }
        });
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
