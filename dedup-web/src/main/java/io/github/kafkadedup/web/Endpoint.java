package io.github.kafkadedup.web;

import io.github.kafkadedup.core.spi.EngineRegistry;
import io.github.kafkadedup.core.spi.GuardedMethod;
import jakarta.servlet.http.HttpServletResponse;
import java.lang.reflect.Method;
import java.util.List;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.http.HttpEntity;
import org.springframework.util.Assert;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.context.request.async.WebAsyncTask;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.View;
import org.springframework.web.servlet.mvc.method.annotation.ResponseBodyEmitter;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;

/** One annotated controller method. */
final class Endpoint {
    private static final List<Class<?>> STREAMING = List.of(
            DeferredResult.class,
            WebAsyncTask.class,
            ResponseBodyEmitter.class,
            StreamingResponseBody.class,
            Stream.class);

    private final @Nullable SubmitGuard submitLock;
    private final @Nullable IdempotentEndpoint idempotent;

    Endpoint(GuardedMethod method, ConfigurableListableBeanFactory beans) {
        EngineRegistry engines = GuardedMethod.engines(beans);
        SubmitLock lock = AnnotatedElementUtils.findMergedAnnotation(method.method(), SubmitLock.class);
        Idempotent once = AnnotatedElementUtils.findMergedAnnotation(method.method(), Idempotent.class);
        submitLock = lock == null ? null : new SubmitGuard(method, lock, engines, beans);
        idempotent = once == null ? null : new IdempotentEndpoint(method, once, engines, beans);
    }

    static void check(GuardedMethod guarded) {
        guarded.requireInterceptable();
        Method method = guarded.method();
        Assert.state(
                AnnotatedElementUtils.hasAnnotation(method, RequestMapping.class),
                "it handles no request. Add @PostMapping or the like");
        ResolvableType returned = guarded.returnType();
        boolean entity = HttpEntity.class.isAssignableFrom(returned.toClass());
        Assert.state(
                !isStreaming((entity ? returned.as(HttpEntity.class).getGeneric(0) : returned).toClass()),
                "it is asynchronous or streams, so its response would come after the transaction has ended. Return the whole body");
        boolean view = View.class.isAssignableFrom(returned.toClass()) || returned.toClass() == ModelAndView.class;
        boolean byItself = returned.toClass() == void.class
                && List.of(method.getParameterTypes()).contains(HttpServletResponse.class);
        boolean writesBody = !view && (entity || byItself || guarded.hasAnnotationNamed("ResponseBody"));
        Assert.state(
                writesBody || !AnnotatedElementUtils.hasAnnotation(method, Idempotent.class),
                "a view is rendered after the transaction has ended. Add @ResponseBody, or return a ResponseEntity");
        Assert.state(
                Stream.of("PostAuthorize", "PostFilter", "AuthorizeReturnObject")
                        .noneMatch(guarded::hasAnnotationNamed),
                "security that looks at the result would come after the response has been stored. Use @PreAuthorize");
    }

    static boolean isStreaming(Class<?> body) {
        return GuardedMethod.isAsynchronous(body) || STREAMING.stream().anyMatch(type -> type.isAssignableFrom(body));
    }

    @Nullable
    IdempotentEndpoint idempotent() {
        return idempotent;
    }

    @Nullable
    Object handle(Exchange exchange, MethodInvocation call) throws Throwable {
        exchange.requireHandledBy(call.getMethod());
        try {
            if (submitLock != null) {
                submitLock.admit(exchange, call);
            }
            if (idempotent == null) {
                return call.proceed();
            }
            exchange.answer(idempotent.handle(exchange, call));
        } catch (Problem.Raised refusal) {
            exchange.answer(refusal.answer);
        }
        // The exchange has its answer, and drops whatever Spring makes of this.
        Class<?> returned = call.getMethod().getReturnType();
        return returned.isPrimitive() && returned != void.class
                ? java.lang.reflect.Array.get(java.lang.reflect.Array.newInstance(returned, 1), 0)
                : null;
    }
}
