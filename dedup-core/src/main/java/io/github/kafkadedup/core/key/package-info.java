/** How keys and fingerprints are derived. The derivation is a stored format. */
@NullMarked
package io.github.kafkadedup.core.key;

import org.jspecify.annotations.NullMarked;
