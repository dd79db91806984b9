/** Notices that a scope's database has gone back in time, and keeps track of what is read again. */
@NullMarked
package io.github.kafkadedup.core.internal.loss;

import org.jspecify.annotations.NullMarked;
