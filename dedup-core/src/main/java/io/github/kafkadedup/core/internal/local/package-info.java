/** Takes deliveries through the inbox: reads, decides, claims, runs and parks. */
@NullMarked
package io.github.kafkadedup.core.internal.local;

import org.jspecify.annotations.NullMarked;
