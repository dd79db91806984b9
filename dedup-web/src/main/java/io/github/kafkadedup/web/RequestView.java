package io.github.kafkadedup.web;

import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.spi.compare.KeyExpression;
import io.github.kafkadedup.core.spi.content.Content;
import jakarta.servlet.http.HttpServletRequest;
import java.lang.reflect.Method;
import java.security.Principal;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.core.MethodParameter;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.servlet.HandlerMapping;

/** A request as expressions see it. */
final class RequestView {
    private static final List<String> VARIABLES = List.of("#path", "#query", "#form", "#principal", "#header");

    private final HttpServletRequest servlet;
    private final byte[] rawBody;
    private final Map<String, @Nullable Object> arguments = new HashMap<>();
    private Content body = new Content(null);

    RequestView(HttpServletRequest servlet) {
        this.servlet = servlet;
        this.rawBody = new byte[0];
    }

    RequestView(Exchange exchange, MethodInvocation call) {
        servlet = exchange.request();
        rawBody = exchange.body();
        body = new Content(rawBody);
        for (MethodParameter parameter : exchange.handler().getMethodParameters()) {
            Object argument = call.getArguments()[parameter.getParameterIndex()];
            arguments.put(parameter.getParameter().getName(), argument);
            if (parameter.hasParameterAnnotation(RequestBody.class)) {
                body = new Content(argument);
            }
        }
    }

    static KeyExpression expression(String source, Method method) {
        return new KeyExpression(
                source,
                Stream.concat(
                                VARIABLES.stream(),
                                Stream.of(method.getParameters()).map(each -> "#" + each.getName()))
                        .toList());
    }

    static @Nullable KeyExpression optionalExpression(String source, Method method) {
        return source.isEmpty() ? null : expression(source, method);
    }

    HttpServletRequest servlet() {
        return servlet;
    }

    byte[] rawBody() {
        return rawBody;
    }

    /** Returns who is calling, or null for the anonymous space. */
    @Nullable
    Object caller(@Nullable KeyExpression named) {
        Principal principal = servlet.getUserPrincipal();
        return named != null ? require(named) : principal == null ? null : principal.getName();
    }

    /** Returns the expression's value, and raises a problem if the request has none. */
    Object require(KeyExpression expression) {
        Object value = expression.evaluate(body, this::variable);
        if (value == null) {
            Map<String, Object> fields = parameters();
            fields.putAll(path());
            value = expression.evaluate(new Content(fields), this::variable);
        }
        if (value == null || Key.isMissing(value)) {
            throw new Problem.Raised(Problem.KEY_MISSING.answer("The request has no value for " + expression + "."));
        }
        return value;
    }

    private @Nullable Object variable(String name) {
        return switch (name) {
            case "path" -> path();
            case "query", "form" -> parameters();
            case "principal" -> servlet.getUserPrincipal();
            case "header" -> KeyExpression.function(servlet::getHeader);
            default -> arguments.get(name);
        };
    }

    @SuppressWarnings("unchecked")
    private Map<String, Object> path() {
        return requireNonNullElse(
                (Map<String, Object>) servlet.getAttribute(HandlerMapping.URI_TEMPLATE_VARIABLES_ATTRIBUTE), Map.of());
    }

    /** The servlet API mixes query and form. A repeated name is joined as Spring joins it for a {@code String}. */
    private Map<String, Object> parameters() {
        Map<String, Object> fields = new HashMap<>();
        servlet.getParameterMap().forEach((name, values) -> fields.put(name, String.join(",", values)));
        return fields;
    }
}
