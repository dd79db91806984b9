/** Spring Boot auto-configuration. */
@NullMarked
package io.github.kafkadedup.core.boot;

import org.jspecify.annotations.NullMarked;
