/** A class for each command, and the options that they share. */
@NullMarked
package io.github.kafkadedup.cli.command;

import org.jspecify.annotations.NullMarked;
