/** A small payments service: it takes orders over HTTP and from Kafka, awards points, and charges through a gateway. */
@NullMarked
package io.github.kafkadedup.demo;

import org.jspecify.annotations.NullMarked;
