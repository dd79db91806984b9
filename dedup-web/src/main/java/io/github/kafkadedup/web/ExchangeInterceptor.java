package io.github.kafkadedup.web;

import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.jspecify.annotations.Nullable;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.ModelAndView;

/** Starts the buffering once the handler is known, and keeps Spring from looking for a view behind an answer. */
record ExchangeInterceptor(EndpointAdvisor endpoints, long largestRequest) implements HandlerInterceptor {
    @Override
    public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler)
            throws IOException, ServletException {
        return !isGuarded(handler)
                || Exchange.current().begin(request, response, (HandlerMethod) handler, largestRequest);
    }

    @Override
    public void postHandle(
            HttpServletRequest request, HttpServletResponse response, Object handler, @Nullable ModelAndView view) {
        if (view != null && isGuarded(handler) && Exchange.current().isAnswered()) {
            view.clear();
        }
    }

    private boolean isGuarded(Object handler) {
        return handler instanceof HandlerMethod method && endpoints.guards(method.getBeanType(), method.getMethod());
    }
}
