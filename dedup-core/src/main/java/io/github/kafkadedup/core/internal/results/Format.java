package io.github.kafkadedup.core.internal.results;

import java.lang.reflect.Type;
import org.jspecify.annotations.Nullable;

/** One way to write results as JSON. Its methods throw for what it cannot do. */
interface Format {
    byte[] write(Object value, Type type);

    /** With {@code whole}, a stored field that the type has no place for is an error, as after a renaming. */
    @Nullable
    Object read(byte[] json, Type type, boolean whole);
}
