/** Start-up: checks, the registration of scopes, and their background jobs. */
@NullMarked
package io.github.kafkadedup.core.internal.runtime;

import org.jspecify.annotations.NullMarked;
