package io.github.kafkadedup.core.operator;

import java.util.List;

/**
 * What an erasure has done or, in a dry run, would do.
 *
 * @param keys the inbox rows that keep only their hashes and state
 * @param cases the cases that keep no text and no bytes
 * @param discarded those of them that were open, and will never run
 * @param inDoubt those of the open ones whose effect may have happened
 * @param postponed the postponed records, which are deleted without having run
 * @param running the keys and cases that were left as they are, because an attempt is running
 * @param notFound the given keys of which the scope knows nothing
 * @param outOfReach where else the text may be, in words
 * @param preview a digest of the keys and cases that it has found, for {@link Intent#confirming}
 */
public record Erasure(
        long keys,
        long cases,
        long discarded,
        long inDoubt,
        long postponed,
        long running,
        long notFound,
        List<String> outOfReach,
        String preview) {}
