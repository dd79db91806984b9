/** Real servers on loopback, and the test kit for listeners. */
@NullMarked
package io.github.kafkadedup.test;

import org.jspecify.annotations.NullMarked;
