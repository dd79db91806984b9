package io.github.kafkadedup.cli.console;

import com.fasterxml.jackson.annotation.JsonIgnore;
import java.util.List;

/**
 * What a change would do, and the means to make that very change.
 *
 * @param applicable how many cases or keys it concerns
 */
record Plan(
        long applicable,
        List<String> notes,
        List<String> warnings,
        @JsonIgnore Execution execution) {
    /** Makes the change, and says what came of it. */
    interface Execution {
        List<String> run(Request confirmation, Job job);
    }
}
