/** What happens to a case once it is open: replays, decisions and publishing. */
@NullMarked
package io.github.kafkadedup.core.internal.cases;

import org.jspecify.annotations.NullMarked;
