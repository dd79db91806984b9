/** Takes each operation to its tenant's database, and postpones the records that cannot run there now. */
@NullMarked
package io.github.kafkadedup.core.internal.tenants;

import org.jspecify.annotations.NullMarked;
