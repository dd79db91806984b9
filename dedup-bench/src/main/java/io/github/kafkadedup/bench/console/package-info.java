/** The console's speed on a large inbox. */
@NullMarked
package io.github.kafkadedup.bench.console;

import org.jspecify.annotations.NullMarked;
