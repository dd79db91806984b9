/** The benchmarks: the library and its peers, side by side. */
@NullMarked
package io.github.kafkadedup.bench.speed;

import org.jspecify.annotations.NullMarked;
