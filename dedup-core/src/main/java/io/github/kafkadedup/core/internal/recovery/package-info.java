/** What a scope remembers of its failures: outages, crashes, rollbacks and hung runs. */
@NullMarked
package io.github.kafkadedup.core.internal.recovery;

import org.jspecify.annotations.NullMarked;
