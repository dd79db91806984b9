package io.github.kafkadedup.core.internal.results;

import java.io.InputStream;
import java.io.Reader;
import java.lang.reflect.Type;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.stream.BaseStream;
import java.util.stream.Stream;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.util.ConcurrentLruCache;

/** The types of which it is known, before anything has run, that a later run could not get the same result. */
final class Unstorable {
    private static final List<Class<?>> LIVE =
            List.of(InputStream.class, Reader.class, BaseStream.class, Iterator.class, Future.class);
    private static final ConcurrentLruCache<Type, Optional<String>> REASONS =
            new ConcurrentLruCache<>(1024, type -> find(ResolvableType.forType(type), new HashSet<>()));
    private static final ClassValue<Boolean> ENTITIES = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            return MergedAnnotations.from(type, MergedAnnotations.SearchStrategy.SUPERCLASS)
                    .isPresent("jakarta.persistence.Entity");
        }
    };

    private Unstorable() {}

    static boolean isEntity(Class<?> type) {
        return ENTITIES.get(type);
    }

    static Optional<String> reason(Type declared) {
        return REASONS.get(declared);
    }

    private static Optional<String> find(ResolvableType type, Set<Type> seen) {
        Class<?> raw = type.toClass();
        if (!seen.add(type.getType())) {
            return Optional.empty();
        }
        if (isEntity(raw)) {
            return Optional.of(raw.getName()
                    + " is a JPA entity, and a later run would get a detached copy. Return its id, or a record");
        }
        if (LIVE.stream().anyMatch(live -> live.isAssignableFrom(raw))) {
            return Optional.of(
                    raw.getName() + " has no content that could be stored. Read it to its end, and return that");
        }
        Stream<ResolvableType> fields = ReadBack.isOfJdk(raw) || raw.isEnum() || ValueTypes.covers(raw)
                ? Stream.empty()
                : ReadBack.fields(raw).stream().map(ResolvableType::forField);
        return Stream.concat(raw.isArray() ? Stream.of(type.getComponentType()) : Stream.of(type.getGenerics()), fields)
                .flatMap(part -> find(part, seen).stream())
                .findFirst();
    }
}
