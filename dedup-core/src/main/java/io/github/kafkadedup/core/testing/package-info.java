/** For tests that need no server. */
@NullMarked
package io.github.kafkadedup.core.testing;

import org.jspecify.annotations.NullMarked;
