/** Takes deliveries through the inbox: reads, decides, claims, runs and parks. */
@NullMarked
package io.github.kafkadedup.core.internal.attempt;

import org.jspecify.annotations.NullMarked;
