package io.github.kafkadedup.cli.command;

import io.github.kafkadedup.cli.view.Terminal;
import java.util.Map;

/** What every command gets of the process that it runs in. */
public interface Invocation {
    int DONE = 0;
    int NOT_DONE = 1;
    int BAD_INPUT = 2;
    int NO_ANSWER = 3;

    Terminal terminal();

    Map<String, String> environment();
}
