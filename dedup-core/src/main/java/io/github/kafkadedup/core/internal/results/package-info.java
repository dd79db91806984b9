/** The results of steps, verdicts, replies and calls, stored so that a later run gets what the first got. */
@NullMarked
package io.github.kafkadedup.core.internal.results;

import org.jspecify.annotations.NullMarked;
