/** Spring Boot auto-configuration, and what the annotation-driven adapters share. */
@NullMarked
package io.github.kafkadedup.core.boot;

import org.jspecify.annotations.NullMarked;
