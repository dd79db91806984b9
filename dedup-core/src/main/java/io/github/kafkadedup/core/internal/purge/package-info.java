/** Retention, and the purge. */
@NullMarked
package io.github.kafkadedup.core.internal.purge;

import org.jspecify.annotations.NullMarked;
