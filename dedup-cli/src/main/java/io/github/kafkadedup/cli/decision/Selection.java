package io.github.kafkadedup.cli.decision;

import io.github.kafkadedup.core.Case;

/** Some cases, visited one at a time. */
@FunctionalInterface
public interface Selection {
    void forEach(java.util.function.Consumer<Case> visitor);
}
