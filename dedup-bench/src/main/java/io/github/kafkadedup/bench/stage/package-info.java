/** The servers, the application and the message that every run uses. */
@NullMarked
package io.github.kafkadedup.bench.stage;

import org.jspecify.annotations.NullMarked;
