/** Stores a work's sends in its transaction, and relays them once that has committed. */
@NullMarked
package io.github.kafkadedup.core.internal.outbox;

import org.jspecify.annotations.NullMarked;
