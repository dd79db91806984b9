package io.github.kafkadedup.web;

import io.github.kafkadedup.core.key.Key;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.core.spi.Operation;
import io.github.kafkadedup.core.spi.compare.Fingerprinter;
import io.github.kafkadedup.core.spi.compare.KeyExpression;
import io.github.kafkadedup.core.spi.content.Content;
import io.github.kafkadedup.core.spi.content.Fingerprint;
import io.github.kafkadedup.core.spi.content.Hasher;
import io.github.kafkadedup.core.spi.content.TenantHeaders;
import io.github.kafkadedup.core.spi.content.TenantNames;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.Part;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Method;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Derives the key and the fingerprint of one method's requests. */
final class RequestKeys {
    private static final String HEADER = "Idempotency-Key";
    private static final int LONGEST_KEY = 255;
    // A string of RFC 8941, or visible characters without quotes. A comma would be two headers run together.
    private static final Pattern QUOTED = Pattern.compile("\"((?:[ !#-\\[\\]-~]|\\\\[\"\\\\])*+)\"");
    private static final Pattern BARE = Pattern.compile("[!#-+\\--~]+");

    private final String scope;
    private final @Nullable KeyExpression tenant;
    private final @Nullable KeyExpression caller;
    private final List<KeyExpression> businessKey;
    private final Fingerprinter fingerprinter;
    private final List<String> ignore;

    RequestKeys(String scope, Idempotent annotation, Method method) {
        this.scope = scope;
        caller = RequestView.optionalExpression(annotation.caller(), method);
        tenant = RequestView.optionalExpression(annotation.tenant(), method);
        businessKey = KeyExpression.behindTenant(
                isTenantApart() ? tenant : null,
                Stream.of(annotation.businessKey())
                        .map(part -> RequestView.expression(part, method))
                        .toList());
        ignore = List.of(annotation.ignore());
        fingerprinter = new Fingerprinter(ignore, List.of(), "request");
    }

    boolean hasTenants() {
        return tenant != null;
    }

    /** A caller that is the tenant is in the key already. */
    private boolean isTenantApart() {
        return tenant != null && !tenant.isSameAs(caller);
    }

    @Nullable
    String tenant(RequestView request) {
        try {
            return tenant == null ? null : TenantNames.of(request.require(tenant), "The tenant");
        } catch (IllegalArgumentException e) {
            throw new Problem.Raised(Problem.KEY_MISSING.answer(e.getMessage() + "."));
        }
    }

    boolean hasBusinessKey() {
        return !businessKey.isEmpty();
    }

    int fixedParts() {
        return hasBusinessKey() ? businessKey.size() + (caller == null ? 0 : 1) : 0;
    }

    boolean callerNeedsOnlyHeaders() {
        return Stream.of(caller, tenant)
                .allMatch(each -> each == null || each.readsOnly(Set.of("#principal", "#header")));
    }

    /** Returns everything that decides a key, in words. It is stored, and must not change between releases. */
    String definition() {
        return hasBusinessKey()
                ? "businessKey " + businessKey + (caller == null ? "" : " of " + caller)
                : HEADER + " of " + (caller == null ? "the principal" : caller)
                        + (isTenantApart() ? " of tenant " + tenant : "");
    }

    Operation operation(RequestView request) throws IOException, ServletException {
        String name = tenant(request);
        Key key = hasBusinessKey()
                ? Key.of(
                        scope,
                        KeySource.BUSINESS_KEY,
                        Stream.concat(Stream.ofNullable(caller), businessKey.stream())
                                .map(request::require)
                                .toList())
                : callersKey(request, idempotencyKey(request));
        return Operation.ofCall(key, fingerprint(request)).ofTenant(name);
    }

    Key callersKey(RequestView request, String idempotencyKey) {
        Object who = request.caller(caller);
        return Key.of(
                scope,
                KeySource.BUSINESS_KEY,
                Stream.of(isTenantApart() ? tenant(request) : null, who, idempotencyKey)
                        .filter(Objects::nonNull)
                        .toList());
    }

    /** A business key need not name the caller, so a stored response does, and is replayed to nobody else. */
    String callerDigest(RequestView request) {
        return new Hasher().part(request.caller(caller)).uuid().toString();
    }

    static String idempotencyKey(RequestView request) {
        List<String> given = Collections.list(request.servlet().getHeaders(HEADER));
        if (given.isEmpty()) {
            throw new Problem.Raised(Problem.KEY_MISSING.answer("Send an Idempotency-Key header."));
        }
        String text = given.get(0);
        Matcher quoted = QUOTED.matcher(text);
        String key = quoted.matches()
                ? quoted.group(1).replaceAll("\\\\(.)", "$1")
                : BARE.matcher(text).matches() ? text : "";
        if (given.size() > 1 || key.isBlank() || key.length() > LONGEST_KEY) {
            throw new Problem.Raised(Problem.KEY_MALFORMED.answer());
        }
        return key;
    }

    private Fingerprint fingerprint(RequestView request) throws IOException, ServletException {
        HttpServletRequest servlet = request.servlet();
        Map<String, String[]> parameters = new TreeMap<>(servlet.getParameterMap());
        // Spring Security masks this token anew for each page.
        parameters.remove("_csrf");
        Hasher context = new Hasher()
                .text(callerDigest(request))
                .text(servlet.getMethod())
                .text(servlet.getRequestURI())
                .bytes(fingerprinter.digest(new Content(parameters), new Hasher()));
        for (Part part : Exchange.files(servlet)) {
            try (InputStream content = part.getInputStream()) {
                context.text(part.getName())
                        .part(part.getSubmittedFileName())
                        .bytes(content, Math.toIntExact(part.getSize()));
            }
        }
        return fingerprinter
                .fingerprint(new Content(request.rawBody()), context)
                .withType(tenantHeaders(servlet));
    }

    /** It stands beside the digest, so that a stored one from before tenants were compared still matches. */
    private int tenantHeaders(HttpServletRequest request) {
        List<String> values = Collections.list(request.getHeaderNames()).stream()
                .filter(name ->
                        TenantHeaders.namesTenant(name) && ignore.stream().noneMatch(name::equalsIgnoreCase))
                .sorted(String.CASE_INSENSITIVE_ORDER)
                .map(request::getHeader)
                .toList();
        return values.isEmpty()
                ? Fingerprint.UNTYPED
                : new Hasher().part(values).uuid().hashCode() | 1;
    }
}
