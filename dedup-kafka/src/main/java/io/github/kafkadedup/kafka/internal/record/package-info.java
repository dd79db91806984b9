/** What can be told from one record: its position, id, key and type. */
@NullMarked
package io.github.kafkadedup.kafka.internal.record;

import org.jspecify.annotations.NullMarked;
