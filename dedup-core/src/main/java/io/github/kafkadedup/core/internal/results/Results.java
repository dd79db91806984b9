package io.github.kafkadedup.core.internal.results;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.github.kafkadedup.core.spi.failure.Failures;
import java.lang.reflect.Type;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.ResolvableType;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;
import org.springframework.util.StringUtils;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JavaType;
import tools.jackson.databind.ObjectMapper;
import tools.jackson.databind.exc.InvalidDefinitionException;
import tools.jackson.databind.exc.MismatchedInputException;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.type.TypeFactory;

/** Stores results so that a later run gets what the first run got, or is told that it cannot. */
public final class Results {
    private static final Logger LOG = LoggerFactory.getLogger(Results.class);
    private static final String PLAIN = "plain";
    private static final String OF_APPLICATION = "application";
    private static final Format PLAIN_FORMAT = JacksonFormat.plain();
    private static final Format TYPED_FORMAT = JacksonFormat.typed();

    // In the order in which they are tried. Their names are a stored format.
    private final Map<String, Format> formats = new LinkedHashMap<>();
    private final Set<String> logged = ConcurrentHashMap.newKeySet();
    private volatile Consumer<String> onFlaw = flaw -> {};

    /** A stored result cannot be given to a run. The message says why, and has none of its values. */
    public static final class Unreadable extends RuntimeException {
        private Unreadable(String why, @Nullable Throwable cause) {
            super(why, cause);
        }
    }

    /** Takes the application's own {@code ObjectMapper}, of Jackson 2 or 3, for what the library's cannot write. */
    public Results(@Nullable Object mapper) {
        formats.put(PLAIN, PLAIN_FORMAT);
        formats.put("typed", TYPED_FORMAT);
        if (mapper != null) {
            boolean hasJackson2 =
                    ClassUtils.isPresent("com.fasterxml.jackson.databind.ObjectMapper", Results.class.getClassLoader());
            Format own = mapper instanceof ObjectMapper three
                    ? new JacksonFormat(three)
                    : hasJackson2 ? Jackson2Format.of(mapper) : null;
            Assert.isTrue(own != null, () -> mapper.getClass().getName() + " is no ObjectMapper of Jackson 2 or 3");
            formats.put(OF_APPLICATION, own);
        }
    }

    public void onFlaw(Consumer<String> listener) {
        onFlaw = listener;
    }

    /** Refuses a type that shows by itself that it cannot be stored. */
    public static void requireStorable(@Nullable Type declared) {
        Optional.ofNullable(declared).flatMap(Unstorable::reason).ifPresent(why -> {
            throw new IllegalArgumentException("The result cannot be stored: " + why);
        });
    }

    public byte @Nullable [] write(@Nullable Object value, @Nullable Type declared) {
        return write(value, declared, Integer.MAX_VALUE);
    }

    /** Never throws, since the result's effect has happened. What does not read back is stored with its flaw. */
    public byte @Nullable [] write(@Nullable Object value, @Nullable Type declared, int mostBytes) {
        if (value == null || declared == null) {
            return null;
        }
        Class<?> raw = ClassUtils.resolvePrimitiveIfNecessary(
                ResolvableType.forType(declared).toClass());
        boolean isSubclass = raw.isInstance(value)
                && value.getClass() != raw
                && !(value instanceof Collection || value instanceof Map);
        String flaw = null;
        byte[] shown = null;
        for (Map.Entry<String, Format> format : formats.entrySet()) {
            String name = format.getKey().equals(PLAIN) ? null : format.getKey();
            for (String className : isSubclass
                    ? Arrays.asList(null, value.getClass().getName())
                    : Collections.<String>singletonList(null)) {
                try {
                    byte[] json = format.getValue().write(value, declared);
                    if (json.length > mostBytes) {
                        return flawed(
                                value, "is over " + (mostBytes >> 20) + " MB. Return a reference to it instead", null);
                    }
                    shown = shown == null ? json : shown;
                    byte[] stored = new Envelope(name, className, null, json).bytes();
                    Object read = read(stored, declared, true);
                    // A reconciler may give the content in another class, and the declared one is what a run gets.
                    String difference = raw.isInstance(value) ? ReadBack.difference(value, read) : null;
                    if (difference == null) {
                        return stored;
                    }
                    flaw = difference.isEmpty() && flaw != null
                            ? flaw
                            : "does not read back as it was" + at(difference);
                } catch (RuntimeException | StackOverflowError | LinkageError e) {
                    flaw = flaw != null
                            ? flaw
                            : "cannot be " + (shown == null ? "written" : "read back") + at(path(e)) + " ("
                                    + Failures.outline(e) + ")";
                }
            }
        }
        return flawed(value, requireNonNull(flaw), shown);
    }

    private static String at(String path) {
        return path.isEmpty() ? "" : " in the field " + StringUtils.trimLeadingCharacter(path, '.');
    }

    /** The keys of a map are the user's data, and are left out. */
    private static String path(Throwable failure) {
        JacksonException jackson = Failures.find(failure, JacksonException.class);
        return jackson == null
                ? ""
                : jackson.getPath().stream()
                        .map(step -> step.getPropertyName() == null || step.from() instanceof Map
                                ? "[]"
                                : "." + step.getPropertyName())
                        .limit(10)
                        .collect(joining());
    }

    private byte[] flawed(Object value, String why, byte @Nullable [] shown) {
        String flaw = "The result " + value.getClass().getName() + " " + why;
        if (logged.add(flaw)) {
            LOG.warn("{}. This run goes on with it, but a later run that needs it will wait for a person", flaw);
        }
        onFlaw.accept(flaw);
        return new Envelope(null, null, flaw, shown).bytes();
    }

    /**
     * Throws {@link Unreadable}.
     *
     * @param whole whether a stored field that the type has no place for is an error, as after a renaming
     */
    public @Nullable Object read(byte @Nullable [] stored, @Nullable Type declared, boolean whole) {
        if (stored == null || declared == null) {
            return null;
        }
        try {
            Envelope envelope = Envelope.of(stored);
            if (envelope.flaw() != null) {
                throw new Unreadable(envelope.flaw(), null);
            }
            Type type = envelope.className() == null ? declared : narrowed(declared, envelope.className());
            return read(requireNonNull(envelope.value()), envelope.format(), type, whole);
        } catch (Unreadable e) {
            throw e;
        } catch (RuntimeException e) {
            throw new Unreadable("The stored result cannot be read as " + declared.getTypeName(), e);
        }
    }

    private @Nullable Object read(byte[] json, @Nullable String format, Type type, boolean whole) {
        try {
            return requireNonNull(formats.get(requireNonNullElse(format, PLAIN)))
                    .read(json, type, whole);
        } catch (InvalidDefinitionException | MismatchedInputException e) {
            // A person names no format, and writes a result as the application does.
            Format own = formats.get(OF_APPLICATION);
            if (format != null || own == null) {
                throw e;
            }
            return own.read(json, type, whole);
        }
    }

    /** Returns a type that both lines of Jackson take: the class, with the declared type's arguments. */
    private static Type narrowed(Type declared, String className) {
        TypeFactory types = JsonMapper.shared().getTypeFactory();
        JavaType wide = types.constructType(declared);
        return resolvable(types.constructSpecializedType(wide, subtype(className, wide.getRawClass())))
                .getType();
    }

    private static ResolvableType resolvable(JavaType type) {
        ResolvableType[] arguments = type.getBindings().getTypeParameters().stream()
                .map(Results::resolvable)
                .toArray(ResolvableType[]::new);
        return arguments.length == 0 || type.isArrayType()
                ? ResolvableType.forClass(type.getRawClass())
                : ResolvableType.forClassWithGenerics(type.getRawClass(), arguments);
    }

    /** Runs none of the class's code. */
    static Class<?> subtype(String name, Class<?> declared) {
        Class<?> type =
                ClassUtils.resolveClassName(name, ReadBack.isOfJdk(declared) ? null : declared.getClassLoader());
        Assert.isTrue(declared.isAssignableFrom(type), () -> type.getName() + " is no " + declared.getName());
        return type;
    }
}
