/** Erasing keys, and resetting a scope. */
@NullMarked
package io.github.kafkadedup.core.internal.forget;

import org.jspecify.annotations.NullMarked;
