package io.github.kafkadedup.kafka;

/** The headers that every record on a compensation topic has, as UTF-8 text. They are a stored format. */
public final class CompensationHeaders {
    /** The case's number, as the command line takes it. */
    public static final String CASE = "dedup-case";

    /** The scope that parked the record. */
    public static final String SCOPE = "dedup-scope";

    /** Topic, partition, offset and timestamp of the original record, with slashes between them. */
    public static final String POSITION = "dedup-position";

    /** {@code UNKNOWN}, {@code FAILED}, {@code CONFLICT} or {@code NO_KEY}. Held records are not published. */
    public static final String REASON = "dedup-reason";

    /** The hash of the record's key, as in the log. */
    public static final String KEY = "dedup-key";

    /** The number of the last attempt, or 0 if the record never ran. */
    public static final String ATTEMPT = "dedup-attempt";

    /** The step that is in doubt. Only the records of such cases have this header. */
    public static final String STEP = "dedup-step";

    /** The record's tenant. Only those that have one have this header. */
    public static final String TENANT = "dedup-tenant";

    /** The tenant's database, in which the case has its number. A case in the main database lacks this header. */
    public static final String DATABASE = "dedup-database";

    /** The recorded error, which ends before the exception's message unless the scope has {@code publish-error-message}. */
    public static final String ERROR = "dedup-error";

    /**
     * Whether the record carries the case's key, value and headers: {@code original}, {@code in-hand} or {@code corrected} if so, and
     * {@code none}, {@code erased}, {@code withheld} or {@code too-large} if not.
     */
    public static final String PAYLOAD = "dedup-payload";

    private CompensationHeaders() {}
}
