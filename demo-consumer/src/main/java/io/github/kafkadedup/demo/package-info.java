/** A small payments service: it takes orders over HTTP and from Kafka, charges and confirms them, and awards points for those that are paid. */
@NullMarked
package io.github.kafkadedup.demo;

import org.jspecify.annotations.NullMarked;
