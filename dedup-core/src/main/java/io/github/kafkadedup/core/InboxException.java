package io.github.kafkadedup.core;

/** One of the library's own statements failed, or the database could not be reached for it. It is safe to try again. */
public final class InboxException extends RuntimeException {
    public InboxException(Exception cause) {
        this("The inbox's database did not answer as expected: " + cause.getMessage(), cause);
    }

    public InboxException(String message, Exception cause) {
        super(message, cause);
    }
}
