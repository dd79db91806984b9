package io.github.kafkadedup.web;

import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;

/** A whole response, ready to send. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record Answer(int status, @Nullable String contentType, Map<String, String> headers, byte[] body) {
    static Answer json(int status, String contentType, Map<String, ?> fields) {
        return new Answer(status, contentType, Map.of(), JsonMapper.shared().writeValueAsBytes(fields));
    }

    Answer with(String header, String value) {
        Map<String, String> more = new HashMap<>(headers);
        more.put(header, value);
        return new Answer(status, contentType, more, body);
    }

    void send(HttpServletResponse response) throws IOException {
        response.setStatus(status);
        response.setContentType(contentType);
        headers.forEach(response::setHeader);
        response.setContentLength(body.length);
        response.getOutputStream().write(body);
    }
}
