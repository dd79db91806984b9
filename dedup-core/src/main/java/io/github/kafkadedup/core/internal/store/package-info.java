/** All statements on the library's tables, a class for each. */
@NullMarked
package io.github.kafkadedup.core.internal.store;

import org.jspecify.annotations.NullMarked;
