package io.github.kafkadedup.core.internal.results;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ReflectionUtils;
import tools.jackson.core.TreeNode;

/** Compares a result with what has been read back of it, as far as a run could tell them apart. */
final class ReadBack {
    private static final ClassValue<List<Field>> FIELDS = new ClassValue<>() {
        @Override
        protected List<Field> computeValue(Class<?> type) {
            List<Field> fields = new ArrayList<>();
            ReflectionUtils.doWithFields(
                    type,
                    fields::add,
                    field -> (field.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT)) == 0
                            && !field.isSynthetic()
                            && field.trySetAccessible());
            return fields;
        }
    };

    private final Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<>());

    private ReadBack() {}

    /** Returns the path to the first difference, which is empty for the result itself, or null. It has none of their values. */
    static @Nullable String difference(Object given, @Nullable Object read) {
        return new ReadBack().compare(given, read);
    }

    static List<Field> fields(Class<?> type) {
        return FIELDS.get(type);
    }

    static boolean isOfJdk(Class<?> type) {
        return type.getName().startsWith("java.");
    }

    private @Nullable String compare(@Nullable Object given, @Nullable Object read) {
        if (given == null || read == null) {
            return given == null && read == null ? null : "";
        }
        if (given instanceof Optional<?> one && read instanceof Optional<?> other) {
            return compare(one.orElse(null), other.orElse(null));
        }
        if (given instanceof Map<?, ?> one && read instanceof Map<?, ?> other) {
            return compareMaps(one, other);
        }
        if (given instanceof Collection<?> one && read instanceof Collection<?> other) {
            return (one instanceof Set) != (other instanceof Set) ? "" : compareElements(one, other);
        }
        if (given.getClass() != read.getClass() || Unstorable.isEntity(given.getClass())) {
            return "";
        }
        if (given instanceof Object[] one) {
            return compareElements(Arrays.asList(one), Arrays.asList((Object[]) read));
        }
        Optional<Object> content = ValueTypes.content(given);
        if (content.isPresent()) {
            return compare(content.get(), ValueTypes.content(read).orElseThrow());
        }
        if (isOfJdk(given.getClass())
                || given.getClass().isArray()
                || given instanceof Enum
                || given instanceof CharSequence
                || given instanceof TreeNode) {
            // Some of the JDK's values, such as an AtomicLong, equal only themselves.
            boolean byText = given instanceof Number || given instanceof CharSequence || given instanceof TreeNode;
            return Objects.deepEquals(given, read)
                            || (byText && given.toString().equals(read.toString()))
                    ? null
                    : "";
        }
        return seen.add(given) ? compareFields(given, read) : null;
    }

    private @Nullable String compareFields(Object given, Object read) {
        for (Field field : fields(given.getClass())) {
            String inside = compare(ReflectionUtils.getField(field, given), ReflectionUtils.getField(field, read));
            if (inside != null) {
                return "." + field.getName() + inside;
            }
        }
        return null;
    }

    private @Nullable String compareMaps(Map<?, ?> given, Map<?, ?> read) {
        return given.keySet().equals(read.keySet())
                ? compareElements(
                        given.values(), given.keySet().stream().map(read::get).toList())
                : compareElements(given.keySet(), read.keySet()) != null
                        ? "[]"
                        : compareElements(given.values(), read.values());
    }

    private @Nullable String compareElements(Collection<?> given, Collection<?> read) {
        if (given.size() != read.size()) {
            return "";
        }
        Map<@Nullable Object, @Nullable Object> equal = new HashMap<>();
        if (given instanceof Set) {
            read.forEach(element -> equal.put(element, element));
        }
        Iterator<?> others = read.iterator();
        for (Object element : given) {
            Object inItsPlace = others.next();
            String inside = compare(element, equal.isEmpty() ? inItsPlace : equal.getOrDefault(element, inItsPlace));
            if (inside != null) {
                return "[]" + inside;
            }
        }
        return null;
    }
}
