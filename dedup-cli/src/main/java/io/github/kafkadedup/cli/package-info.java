/** The operators' command line, and the console page that it serves. Both need only the database. */
@NullMarked
package io.github.kafkadedup.cli;

import org.jspecify.annotations.NullMarked;
