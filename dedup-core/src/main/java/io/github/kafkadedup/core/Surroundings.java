package io.github.kafkadedup.core;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import java.sql.SQLException;
import java.util.Objects;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.util.Assert;

/** Start-up checks of what the library would otherwise find out in the middle of a payment. */
final class Surroundings {
    private Surroundings() {}

    /** The transaction begins before the listener runs, so a route that the listener picks comes too late. */
    static void requireOneDatabase(DataSource dataSource, DedupSettings.Jdbc settings) {
        Assert.state(
                settings.isSinglePrimary() || !routes(dataSource),
                "The data source routes between databases. The transaction begins before the listener can pick one, so"
                        + " its rows would go to the default database. Set dedup.jdbc.data-source to a data source of one"
                        + " database or, if every route that writes reaches the same primary, set"
                        + " dedup.jdbc.single-primary=true");
    }

    private static boolean routes(DataSource dataSource) {
        // By name, because libraries for several data sources bring a base class of their own.
        if (Stream.<Class<?>>iterate(dataSource.getClass(), Objects::nonNull, Class::getSuperclass)
                .anyMatch(type -> type.getSimpleName().endsWith("RoutingDataSource"))) {
            return true;
        }
        DataSource inner = dataSource instanceof DelegatingDataSource wrapper ? wrapper.getTargetDataSource() : null;
        try {
            return inner != null ? routes(inner) : dataSource.isWrapperFor(AbstractRoutingDataSource.class);
        } catch (SQLException | UnsupportedOperationException cannotBeUnwrapped) {
            return false;
        }
    }

    /** Jackson 3 shares its annotations with Jackson 2, whose version Spring Boot 3 sets, and loads them on first use. */
    static void requireJackson() {
        try {
            Json.read(Json.write(new Original.Header("", null)), Original.Header.class);
        } catch (LinkageError e) {
            throw new IllegalStateException(
                    "kafka-dedup needs com.fasterxml.jackson.core:jackson-annotations 2.21 or later, and Jackson 3.1, but"
                            + " the class path has jackson-annotations "
                            + JsonAutoDetect.class.getPackage().getImplementationVersion()
                            + ". Use Spring Boot 3.5.16 or later, or declare jackson-annotations 2.21 as a dependency",
                    e);
        }
    }
}
