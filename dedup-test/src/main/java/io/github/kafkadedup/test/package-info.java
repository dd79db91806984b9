/** Real servers on loopback, ways to break them, and the test kit for listeners. */
@NullMarked
package io.github.kafkadedup.test;

import org.jspecify.annotations.NullMarked;
