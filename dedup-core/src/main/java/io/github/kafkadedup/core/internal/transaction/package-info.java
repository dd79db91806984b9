/** The application's transaction, which the work shares with the record of its success. */
@NullMarked
package io.github.kafkadedup.core.internal.transaction;

import org.jspecify.annotations.NullMarked;
