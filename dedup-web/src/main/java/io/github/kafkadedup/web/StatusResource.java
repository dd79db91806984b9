package io.github.kafkadedup.web;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.InboxException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.URLEncoder;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.springframework.web.HttpRequestHandler;

/** Tells a caller the state of its own key. It gives no response away, since the method's security is not asked here. */
record StatusResource(EndpointAdvisor endpoints) implements HttpRequestHandler {
    static Answer accepted(
            HttpServletRequest request, DedupSettings.Web settings, String scope, UUID hash, String key) {
        String link = request.getContextPath() + settings.getStatusPath() + "/" + scope + "/" + hash + "?key="
                + URLEncoder.encode(key, UTF_8);
        return state(202, "processing").with("Location", link).with("Retry-After", "1");
    }

    private static Answer state(int status, String state) {
        return Answer.json(status, "application/json", Map.of("state", state)).with("Cache-Control", "no-store");
    }

    @Override
    public void handleRequest(HttpServletRequest request, HttpServletResponse response) throws IOException {
        List<String> path = List.of(request.getRequestURI().split("/", -1));
        String key = requireNonNullElse(request.getParameter("key"), "");
        Answer answer;
        try {
            answer = endpoints
                    .byScope(path.get(path.size() - 2))
                    .flatMap(endpoint -> endpoint.status(request, path.get(path.size() - 1), key))
                    .map(state -> state(200, state))
                    .orElse(new Answer(404, null, Map.of(), new byte[0]));
        } catch (Problem.Raised noCaller) {
            answer = noCaller.answer;
        } catch (InboxException e) {
            answer = Problem.UNAVAILABLE.answer();
        }
        answer.send(response);
    }
}
