/** The benchmark and the fault campaign, on real servers that they start on loopback. */
@NullMarked
package io.github.kafkadedup.bench;

import org.jspecify.annotations.NullMarked;
