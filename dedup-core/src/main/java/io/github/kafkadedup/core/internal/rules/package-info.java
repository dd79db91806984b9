/** The state machines of the inbox and of a case, and the rules for deliveries and decisions. Nothing here has an effect. */
@NullMarked
package io.github.kafkadedup.core.internal.rules;

import org.jspecify.annotations.NullMarked;
