/** What the commands and the console show, and the terminal. */
@NullMarked
package io.github.kafkadedup.cli.view;

import org.jspecify.annotations.NullMarked;
