package io.github.kafkadedup.web;

import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The answers that the library gives by itself, as {@code application/problem+json}. Clients tell them apart by type. */
enum Problem {
    KEY_MISSING(400, false, "The request has no idempotency key."),
    KEY_MALFORMED(
            400, false, "The Idempotency-Key must be one value of 1 to 255 visible ASCII characters, quoted or bare."),
    KEY_REUSED(422, false, "This key was used for another request."),
    STILL_RUNNING(409, true, "The first request with this key is still running."),
    ALREADY_DONE(409, false, "The work is done, but its response was not kept. Do not repeat it with a new key."),
    DISCARDED(410, false, "An operator has discarded the request with this key."),
    OUTCOME_UNKNOWN(500, true, "It is not known whether the request took effect. Retry it later, with the same key."),
    UNAVAILABLE(503, true, "The request cannot be handled just now. Retry it with the same key."),
    TOO_LARGE(413, false, "The request is too large."),
    DOUBLE_SUBMIT(429, false, "The same action was submitted a moment ago.");

    private final int status;
    private final boolean retry;
    private final String title;

    /** Ends the handling of a request with a problem. */
    static final class Raised extends RuntimeException {
        final transient Answer answer;

        Raised(Answer answer) {
            super(null, null, false, false);
            this.answer = answer;
        }
    }

    Problem(int status, boolean retry, String title) {
        this.status = status;
        this.retry = retry;
        this.title = title;
    }

    Answer answer() {
        return answer(null);
    }

    Answer answer(@Nullable String detail) {
        Map<String, Object> fields = new LinkedHashMap<>();
        fields.put("type", "urn:kafka-dedup:" + name().toLowerCase(Locale.ROOT).replace('_', '-'));
        fields.put("title", title);
        fields.put("status", status);
        if (detail != null) {
            fields.put("detail", detail);
        }
        Answer answer = Answer.json(status, "application/problem+json", fields);
        return retry ? answer.with("Retry-After", "1") : answer;
    }
}
