package io.github.kafkadedup.web;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.Outcome;
import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.GuardedMethod;
import io.github.kafkadedup.core.spi.SharedLock;
import io.github.kafkadedup.core.spi.compare.KeyExpression;
import io.github.kafkadedup.core.spi.content.Hasher;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpSession;
import java.time.Duration;
import java.util.UUID;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.format.datetime.standard.DurationFormatterUtils;
import org.springframework.util.Assert;

/** The lock behind one {@link SubmitLock} method. */
final class SubmitGuard {
    private final String action;
    private final Duration window;
    private final SharedLock redis;
    private final @Nullable KeyExpression caller;
    private final @Nullable KeyExpression resource;

    SubmitGuard(
            GuardedMethod method,
            SubmitLock annotation,
            EngineRegistry engines,
            ConfigurableListableBeanFactory beans) {
        action = method.method().toString();
        String text = requireNonNull(beans.resolveEmbeddedValue(annotation.window()));
        Assert.isTrue(!text.matches("\\d*"), "its window needs a unit, as in 3s");
        window = DurationFormatterUtils.detectAndParse(text);
        Assert.isTrue(window.toMillis() > 0, "its window must be positive");
        redis = engines.lock()
                .orElseThrow(
                        () -> new IllegalStateException(
                                "@SubmitLock is a Redis lock, and there is no Redis. Add spring-boot-starter-data-redis, or use @Idempotent"));

        caller = RequestView.optionalExpression(annotation.caller(), method.method());
        resource = RequestView.optionalExpression(annotation.resource(), method.method());
    }

    /** Takes the lock and leaves it to run out, or raises the problem. */
    void admit(Exchange exchange, MethodInvocation call) {
        RequestView request = new RequestView(exchange, call);
        HttpServletRequest servlet = request.servlet();
        HttpSession session = servlet.getSession(false);
        Object who = request.caller(caller);
        UUID key = new Hasher()
                .text(action)
                .part(who)
                .part(who == null && session != null ? session.getId() : null)
                .part(
                        resource == null
                                ? servlet.getRequestURI() + "?" + servlet.getQueryString()
                                : request.require(resource))
                .uuid();
        Outcome.Obstacle obstacle = redis.tryLock("submit lock", key, window);
        if (obstacle != null) {
            String seconds = String.valueOf(window.plusMillis(999).toSeconds());
            throw new Problem.Raised(
                    obstacle == Outcome.Obstacle.BUSY
                            ? Problem.DOUBLE_SUBMIT.answer().with("Retry-After", seconds)
                            : Problem.UNAVAILABLE.answer());
        }
    }
}
