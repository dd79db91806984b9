/** Takes deliveries through the inbox: reads, decides, claims, runs and parks. */
@NullMarked
package io.github.kafkadedup.core.internal.parking;

import org.jspecify.annotations.NullMarked;
