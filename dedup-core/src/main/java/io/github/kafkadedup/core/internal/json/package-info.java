/** The JSON that headers and the details of cases are stored as. */
@NullMarked
package io.github.kafkadedup.core.internal.json;

import org.jspecify.annotations.NullMarked;
