/** Spring MVC in front of the engine: {@link io.github.kafkadedup.web.Idempotent} and {@link io.github.kafkadedup.web.SubmitLock}. */
@NullMarked
package io.github.kafkadedup.web;

import org.jspecify.annotations.NullMarked;
