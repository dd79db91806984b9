package io.github.kafkadedup.web;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What the inbox keeps of a response. This is a stored format. Cookies and other headers are left out on purpose.
 *
 * @param caller a digest of whom it was for
 * @param body null if it was too large to keep
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record StoredResponse(
        String caller,
        int status,
        @Nullable String contentType,
        @Nullable String location,
        byte @Nullable [] body) {
    static StoredResponse of(Answer answer, String caller, long largest) {
        return new StoredResponse(
                caller,
                answer.status(),
                answer.contentType(),
                answer.headers().get("Location"),
                answer.body().length > largest ? null : answer.body());
    }

    Answer replay() {
        Answer answer = body == null ? Problem.ALREADY_DONE.answer() : new Answer(status, contentType, Map.of(), body);
        return (location == null ? answer : answer.with("Location", location)).with("Idempotent-Replayed", "true");
    }
}
