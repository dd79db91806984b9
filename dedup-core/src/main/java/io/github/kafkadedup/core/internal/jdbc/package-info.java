/** Connections, time limits, migrations, and one class for each database. */
@NullMarked
package io.github.kafkadedup.core.internal.jdbc;

import org.jspecify.annotations.NullMarked;
