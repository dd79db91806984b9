/** The advisory lock in Redis. */
@NullMarked
package io.github.kafkadedup.core.internal.lock;

import org.jspecify.annotations.NullMarked;
