package io.github.kafkadedup.web;

import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.http.HttpEntity;
import org.springframework.util.Assert;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.context.request.ServletWebRequest;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.support.HandlerMethodReturnValueHandlerComposite;
import org.springframework.web.method.support.ModelAndViewContainer;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;

/** Turns a handler's return value into bytes as Spring MVC would, with its converters and advice, but at once. */
final class ResponseRenderer {
    private final HandlerMethodReturnValueHandlerComposite writers = new HandlerMethodReturnValueHandlerComposite();

    ResponseRenderer(RequestMappingHandlerAdapter mvc) {
        writers.addHandlers(mvc.getReturnValueHandlers());
    }

    Answer render(Exchange exchange, @Nullable Object returned) {
        HandlerMethod handler = exchange.handler();
        Object body = returned instanceof HttpEntity<?> entity ? entity.getBody() : returned;
        Assert.state(
                body == null || !Endpoint.isStreaming(body.getClass()),
                "An @Idempotent method cannot stream its response");
        ResponseStatus status = Optional.ofNullable(handler.getMethodAnnotation(ResponseStatus.class))
                .orElseGet(
                        () -> AnnotatedElementUtils.findMergedAnnotation(handler.getBeanType(), ResponseStatus.class));
        if (status != null) {
            exchange.response().setStatus(status.code().value());
        }
        try {
            if (returned != null) {
                ModelAndViewContainer leftOver = new ModelAndViewContainer();
                writers.handleReturnValue(
                        returned,
                        handler.getReturnValueType(returned),
                        leftOver,
                        new ServletWebRequest(exchange.request(), exchange.response()));
                Assert.state(leftOver.isRequestHandled(), "An @Idempotent method cannot return a view");
            }
            return exchange.written();
        } catch (RuntimeException e) {
            throw e;
        } catch (Exception e) {
            throw new IllegalStateException("The response could not be written", e);
        }
    }
}
