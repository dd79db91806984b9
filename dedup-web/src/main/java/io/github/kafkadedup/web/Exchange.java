package io.github.kafkadedup.web;

import static java.util.Objects.requireNonNull;

import io.github.kafkadedup.core.spi.failure.Failures;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import jakarta.servlet.http.Part;
import java.io.IOException;
import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.Assert;
import org.springframework.util.StringUtils;
import org.springframework.web.context.request.RequestAttributes;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.util.ContentCachingResponseWrapper;

/** One request and its response. For a guarded handler the body is read ahead, and nothing is sent before the end. */
final class Exchange {
    private static final Logger LOG = LoggerFactory.getLogger(Exchange.class);
    private static final String ATTRIBUTE = Exchange.class.getName();

    private final HttpServletRequestWrapper outerRequest;
    private final HttpServletResponse real;
    private final Response outerResponse;
    private final Map<String, List<String>> headersBefore = new HashMap<>();
    private HttpServletRequest request;
    private HttpServletResponse response;
    private byte[] body = new byte[0];
    private @Nullable HandlerMethod handler;
    private @Nullable ContentCachingResponseWrapper buffer;
    private @Nullable Answer answer;
    private boolean capturing;

    /** Code of the application's. */
    interface Call {
        @Nullable
        Object run() throws Throwable;
    }

    Exchange(HttpServletRequest request, HttpServletResponse response) {
        this.outerRequest = new HttpServletRequestWrapper(request);
        this.real = response;
        this.outerResponse = new Response(response);
        this.request = outerRequest;
        this.response = outerResponse;
    }

    static Exchange current() {
        RequestAttributes attributes = RequestContextHolder.getRequestAttributes();
        Object exchange =
                attributes == null ? null : attributes.getAttribute(ATTRIBUTE, RequestAttributes.SCOPE_REQUEST);
        Assert.state(
                exchange != null,
                "An @Idempotent or @SubmitLock method needs a request that has passed the dedupExchangeFilter bean");
        return (Exchange) exchange;
    }

    void pass(FilterChain chain) throws ServletException, IOException {
        outerRequest.setAttribute(ATTRIBUTE, this);
        try {
            chain.doFilter(outerRequest, outerResponse);
        } catch (ServletException | RuntimeException e) {
            if (answer == null) {
                throw e;
            }
            LOG.warn(
                    "Something failed after the request had its answer, which still goes out: {}", Failures.outline(e));
        }
        if (answer != null) {
            answer.send(real);
        } else if (buffer != null) {
            buffer.copyBodyToResponse();
        }
    }

    /** Starts to buffer, and tells whether the request may go on. Its arguments are as the dispatcher has wrapped them. */
    boolean begin(HttpServletRequest request, HttpServletResponse response, HandlerMethod handler, long largest)
            throws IOException, ServletException {
        this.request = request;
        this.response = response;
        this.handler = handler;
        long size = request.getContentLengthLong();
        if (size <= largest) {
            // Has the container read a form first. What then remains of the body is not among the parameters.
            request.getParameterMap();
            body = outerRequest
                    .getInputStream()
                    .readNBytes(Math.toIntExact(Math.min(largest + 1, Integer.MAX_VALUE - 8)));
            size = body.length
                    + files(request).stream().mapToLong(Part::getSize).sum();
        }
        if (size > largest) {
            answer = Problem.TOO_LARGE.answer("The body may have at most " + largest + " bytes.");
            return false;
        }
        outerRequest.setRequest(new BufferedRequest((HttpServletRequest) outerRequest.getRequest(), body));
        buffer = new ContentCachingResponseWrapper(real);
        outerResponse.setResponse(buffer);
        return true;
    }

    /** Returns the parts of a multipart request that are not among its parameters. */
    static List<Part> files(HttpServletRequest request) throws IOException, ServletException {
        return !StringUtils.startsWithIgnoreCase(request.getContentType(), "multipart/")
                ? List.of()
                : request.getParts().stream()
                        .filter(part -> part.getSubmittedFileName() != null)
                        .toList();
    }

    /** Also marks where the response stands before the handler has touched it. */
    void requireHandledBy(Method method) {
        Assert.state(
                handler != null && handler.getMethod().getName().equals(method.getName()),
                () -> method.getName() + " is guarded as a request handler, so only Spring MVC can call it");
        real.getHeaderNames().forEach(name -> headersBefore.put(name, List.copyOf(real.getHeaders(name))));
    }

    /** Takes back the status, headers and body of a run that did not commit. */
    void undoResponse() {
        requireNonNull(buffer).reset();
        headersBefore.forEach((name, values) -> {
            real.setHeader(name, values.get(0));
            values.stream().skip(1).forEach(value -> real.addHeader(name, value));
        });
    }

    @Nullable
    Object capturing(Call call) throws Throwable {
        capturing = true;
        try {
            return call.run();
        } finally {
            capturing = false;
        }
    }

    /** Returns what has been written so far. */
    Answer written() {
        ContentCachingResponseWrapper written = requireNonNull(buffer);
        Answer sofar =
                new Answer(written.getStatus(), written.getContentType(), Map.of(), written.getContentAsByteArray());
        String location = written.getHeader("Location");
        return location == null ? sofar : sofar.with("Location", location);
    }

    void answer(Answer answer) {
        this.answer = answer;
    }

    boolean isAnswered() {
        return answer != null;
    }

    HttpServletRequest request() {
        return request;
    }

    HttpServletResponse response() {
        return response;
    }

    HandlerMethod handler() {
        return requireNonNull(handler);
    }

    byte[] body() {
        return body;
    }

    /** An error or a redirect would go out at once, ahead of the commit or in place of the answer. */
    private final class Response extends HttpServletResponseWrapper {
        Response(HttpServletResponse response) {
            super(response);
        }

        private boolean holdsBack(int status, @Nullable String location) {
            if (capturing) {
                setStatus(status);
                if (location != null) {
                    setHeader("Location", location);
                }
            }
            return capturing || answer != null;
        }

        @Override
        public void sendError(int status) throws IOException {
            if (!holdsBack(status, null)) {
                super.sendError(status);
            }
        }

        @Override
        public void sendError(int status, String message) throws IOException {
            if (!holdsBack(status, null)) {
                super.sendError(status, message);
            }
        }

        @Override
        public void sendRedirect(String location) throws IOException {
            if (!holdsBack(SC_FOUND, location)) {
                super.sendRedirect(location);
            }
        }

        @Override
        public void sendRedirect(String location, int status) throws IOException {
            sendRedirect(location, status, true);
        }

        @Override
        public void sendRedirect(String location, boolean clearBuffer) throws IOException {
            sendRedirect(location, SC_FOUND, clearBuffer);
        }

        @Override
        public void sendRedirect(String location, int status, boolean clearBuffer) throws IOException {
            if (!holdsBack(status, location)) {
                super.sendRedirect(location, status, clearBuffer);
            }
        }
    }
}
