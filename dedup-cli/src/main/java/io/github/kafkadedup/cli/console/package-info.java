/** The console's server, and the calls of its page. */
@NullMarked
package io.github.kafkadedup.cli.console;

import org.jspecify.annotations.NullMarked;
