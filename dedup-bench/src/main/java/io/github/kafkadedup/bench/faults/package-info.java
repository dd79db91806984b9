/** The fault campaign, and its checker. */
@NullMarked
package io.github.kafkadedup.bench.faults;

import org.jspecify.annotations.NullMarked;
