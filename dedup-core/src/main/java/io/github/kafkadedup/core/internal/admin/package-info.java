/** What an operator does with a scope's keys: finding, importing, erasing and resetting. */
@NullMarked
package io.github.kafkadedup.core.internal.admin;

import org.jspecify.annotations.NullMarked;
