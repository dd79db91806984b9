/** How keys and fingerprints are derived. The derivation is a stored format; the types are for adapters. */
@NullMarked
package io.github.kafkadedup.core.key;

import org.jspecify.annotations.NullMarked;
