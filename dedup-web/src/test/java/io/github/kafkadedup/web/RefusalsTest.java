package io.github.kafkadedup.web;

import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.spi.GuardedMethod;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.http.ResponseEntity;
import org.springframework.security.access.prepost.PostAuthorize;
import org.springframework.stereotype.Controller;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.ResponseBody;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.servlet.mvc.method.annotation.SseEmitter;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;

class RefusalsTest {
    @Controller
    static class Handlers {
        @PostMapping
        @ResponseBody
        public CompletableFuture<String> future() {
            return new CompletableFuture<>();
        }

        @PostMapping
        @ResponseBody
        public DeferredResult<String> deferred() {
            return new DeferredResult<>();
        }

        @PostMapping
        public SseEmitter events() {
            return new SseEmitter();
        }

        @PostMapping
        public ResponseEntity<StreamingResponseBody> streaming() {
            return ResponseEntity.ok(out -> {});
        }

        @PostMapping
        @Idempotent(scope = "s", effects = TRANSACTIONAL)
        public String view() {
            return "page";
        }

        @PostMapping
        @ResponseBody
        @PostAuthorize("true")
        public String checkedAfterwards() {
            return "";
        }

        public void unmapped() {}
    }

    @ParameterizedTest
    @CsvSource({
        "future,asynchronous",
        "deferred,asynchronous",
        "events,streams",
        "streaming,streams",
        "view,Add @ResponseBody",
        "checkedAfterwards,Use @PreAuthorize",
        "unmapped,Add @PostMapping"
    })
    void aHandlerThatCannotKeepThePromiseIsRefusedWithTheFix(String method, String fix) throws NoSuchMethodException {
        GuardedMethod guarded = new GuardedMethod(Handlers.class, Handlers.class.getMethod(method));

        assertThatThrownBy(() -> Endpoint.check(guarded)).hasMessageContaining(fix);
    }

    @Test
    void theRefusalComesWhenTheControllerIsCreated() {
        assertThatThrownBy(() -> new EndpointAdvisor().postProcessAfterInitialization(new Handlers(), "handlers"))
                .hasMessageStartingWith("Handlers.view cannot be deduplicated");
    }
}
