package io.github.kafkadedup.web;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.Deduplicator;
import io.github.kafkadedup.core.RedisLock;
import io.github.kafkadedup.core.boot.GuardedMethod;
import io.github.kafkadedup.core.key.Hasher;
import io.github.kafkadedup.core.key.KeyExpression;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpSession;
import java.time.Duration;
import java.util.List;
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
    private final RedisLock redis;
    private final boolean waitsForRedis;
    private final @Nullable KeyExpression caller;
    private final @Nullable KeyExpression resource;

    SubmitGuard(
            GuardedMethod method,
            SubmitLock annotation,
            Deduplicator deduplicator,
            ConfigurableListableBeanFactory beans) {
        action = method.method().toString();
        String text = requireNonNull(beans.resolveEmbeddedValue(annotation.window()));
        Assert.isTrue(!text.matches("\\d*"), "its window needs a unit, as in 3s");
        window = DurationFormatterUtils.detectAndParse(text);
        Assert.isTrue(window.toMillis() > 0, "its window must be positive");
        redis = deduplicator
                .lock()
                .orElseThrow(
                        () -> new IllegalStateException(
                                "@SubmitLock is a Redis lock, and there is no Redis. Add spring-boot-starter-data-redis, or use @Idempotent"));
        waitsForRedis = deduplicator.settings().getLock().getOnOutage() == DedupSettings.OnOutage.DEFER;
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
        try {
            if (!redis.acquire("submit lock", List.of(key), UUID.randomUUID().toString(), window)
                    .isEmpty()) {
                throw new Problem.Raised(Problem.DOUBLE_SUBMIT
                        .answer()
                        .with(
                                "Retry-After",
                                String.valueOf(window.plusMillis(999).toSeconds())));
            }
        } catch (RedisLock.Away away) {
            if (waitsForRedis) {
                throw new Problem.Raised(Problem.UNAVAILABLE.answer());
            }
        }
    }
}
