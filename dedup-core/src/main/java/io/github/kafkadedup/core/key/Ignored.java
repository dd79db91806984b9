package io.github.kafkadedup.core.key;

import java.util.Collection;
import java.util.HashMap;
import java.util.Map;

/** The fields that a fingerprint leaves out, as a tree of names. */
final class Ignored {
    static final Ignored NOTHING = new Ignored();

    private final Map<String, Ignored> inside = new HashMap<>();
    private boolean whole;

    static Ignored of(Collection<String> paths) {
        Ignored root = new Ignored();
        for (String path : paths) {
            Ignored node = root;
            for (String name : path.split("\\.", -1)) {
                if (name.isBlank() || name.contains("*")) {
                    throw new IllegalArgumentException(
                            "'" + path + "' in ignore is not a field name or a dotted path such as meta.sentAt");
                }
                node = node.inside.computeIfAbsent(name, unused -> new Ignored());
            }
            node.whole = true;
        }
        return root;
    }

    Ignored field(String name) {
        return inside.getOrDefault(name, NOTHING);
    }

    boolean isWhole() {
        return whole;
    }
}
