/** One run of work with steps, against its key's journal. */
@NullMarked
package io.github.kafkadedup.core.internal.steps;

import org.jspecify.annotations.NullMarked;
