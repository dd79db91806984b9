/** Selecting cases, and previewing a decision about them. */
@NullMarked
package io.github.kafkadedup.cli.decision;

import org.jspecify.annotations.NullMarked;
