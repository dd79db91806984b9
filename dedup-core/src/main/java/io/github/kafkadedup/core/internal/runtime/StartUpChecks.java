package io.github.kafkadedup.core.internal.runtime;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import io.github.kafkadedup.core.DedupSettings;
import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.Original;
import io.github.kafkadedup.core.internal.jdbc.Trouble;
import io.github.kafkadedup.core.internal.json.Json;
import io.github.kafkadedup.core.spi.content.Text;
import org.jspecify.annotations.Nullable;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.util.Assert;
import tools.jackson.databind.cfg.PackageVersion;

/** Start-up checks of what the library would otherwise find out in the middle of a payment. */
final class StartUpChecks {
    private StartUpChecks() {}

    static void check(DedupSettings settings, boolean hasRedis) {
        requireJackson();
        Assert.isTrue(settings.getLock().getTtl().toMillis() > 0, "dedup.lock.ttl must be positive");
        Assert.isTrue(settings.getMaxHeld() > 0, "dedup.max-held must be at least 1");
        Assert.isTrue(
                hasRedis || settings.getLock().getType() != DedupSettings.LockType.REDIS,
                "dedup.lock.type is redis, but there is no RedisConnectionFactory."
                        + " Add spring-boot-starter-data-redis, or set it to none");
    }

    static void requireStatementsAccepted(Runnable statements) {
        try {
            statements.run();
        } catch (InboxException e) {
            throw !Trouble.isRefusal(e)
                    ? e
                    : new IllegalStateException(
                            "The library's statements are refused: "
                                    + Text.line(
                                            String.valueOf(NestedExceptionUtils.getMostSpecificCause(e)
                                                    .getMessage()),
                                            300)
                                    + ". Its user needs SELECT, INSERT, UPDATE and DELETE on every dedup_ table. A filter in front of the database, such as"
                                    + " Druid's wall, has to let them through, several in one among them",
                            e);
        }
    }

    /** Jackson 3 shares its annotations with Jackson 2, whose version Spring Boot 3 sets, and loads them on first use. */
    private static void requireJackson() {
        try {
            Json.read(Json.write(new Original.Header("", null)), Original.Header.class);
        } catch (LinkageError e) {
            throw new IllegalStateException(
                    wrongJackson(
                            PackageVersion.VERSION,
                            JsonAutoDetect.class.getPackage().getImplementationVersion()),
                    e);
        }
    }

    /** Jackson 3.0 goes with annotations 2.20, and each later line with the next. */
    static String wrongJackson(tools.jackson.core.Version databind, @Nullable String annotations) {
        String needed = "2." + (20 + Math.max(1, databind.getMinorVersion()));
        return "kafka-dedup needs Jackson 3.1 or later. The class path has Jackson " + databind
                + ", which needs com.fasterxml.jackson.core:jackson-annotations "
                + needed + " or later, but has jackson-annotations " + annotations + ". "
                + (needed.equals("2.21") ? "Use Spring Boot 3.5.16 or later, or declare" : "Declare")
                + " jackson-annotations " + needed + " as a dependency";
    }
}
