package io.github.kafkadedup.core.spi.content;

import java.util.Collection;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;

/** The fields that a fingerprint leaves out, as a tree of names. */
public final class Ignored {
    public static final Ignored NOTHING = new Ignored(UnaryOperator.identity());

    private static final Pattern JOINERS = Pattern.compile("(?<=\\p{Alnum})[_-](?=\\p{Alnum})");

    private final UnaryOperator<String> spelling;
    private final Map<String, Ignored> inside = new HashMap<>();
    private boolean whole;

    private Ignored(UnaryOperator<String> spelling) {
        this.spelling = spelling;
    }

    public static Ignored of(Collection<String> paths) {
        return of(paths, UnaryOperator.identity());
    }

    /** A bean's {@code sentAt} may be {@code sent_at} in the text that it was read from. */
    public static Ignored inAnySpelling(Collection<String> paths) {
        return of(paths, name -> JOINERS.matcher(name).replaceAll("").toLowerCase(Locale.ROOT));
    }

    private static Ignored of(Collection<String> paths, UnaryOperator<String> spelling) {
        Ignored root = new Ignored(spelling);
        for (String path : paths) {
            Ignored node = root;
            for (String name : path.split("\\.", -1)) {
                if (name.isBlank() || name.contains("*")) {
                    throw new IllegalArgumentException(
                            "'" + path + "' in ignore is not a field name or a dotted path such as meta.sentAt");
                }
                node = node.inside.computeIfAbsent(spelling.apply(name), unused -> new Ignored(spelling));
            }
            node.whole = true;
        }
        return root;
    }

    public Ignored field(String name) {
        return inside.getOrDefault(spelling.apply(name), NOTHING);
    }

    boolean isEmpty() {
        return inside.isEmpty();
    }

    public boolean isWhole() {
        return whole;
    }
}
