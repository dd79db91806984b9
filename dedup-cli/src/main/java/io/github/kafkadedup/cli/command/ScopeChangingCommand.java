package io.github.kafkadedup.cli.command;

import picocli.CommandLine.Option;

/** A command that changes one whole scope. */
@SuppressWarnings("NullAway.Init")
abstract class ScopeChangingCommand extends ConfirmedCommand {
    @Option(names = "--scope", required = true, description = "The scope.")
    String scope;

    @Override
    final String scope() {
        return scope;
    }
}
