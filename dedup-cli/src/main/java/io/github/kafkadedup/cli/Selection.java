package io.github.kafkadedup.cli;

import io.github.kafkadedup.core.Case;

/** Some cases, visited one at a time. */
@FunctionalInterface
interface Selection {
    void forEach(java.util.function.Consumer<Case> visitor);
}
