/** Server processes and ways to break them, for the kit itself and for this project's tests. They may change in any release. */
@NullMarked
package io.github.kafkadedup.test.internal;

import org.jspecify.annotations.NullMarked;
