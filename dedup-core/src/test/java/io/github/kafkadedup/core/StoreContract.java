package io.github.kafkadedup.core;

import com.zaxxer.hikari.HikariConfig;
import io.github.kafkadedup.test.DatabaseKind;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedClass;

/** The store contract: what extends this runs on each database and driver that its @EnumSource names. */
@ParameterizedClass
abstract class StoreContract {
    @org.junit.jupiter.params.Parameter
    DatabaseKind kind;

    Rig rig;

    @BeforeEach
    void createDatabase() {
        rig = prepared(new Rig(kind));
    }

    @AfterEach
    void closeDatabase() {
        if (rig != null) {
            rig.close();
        }
    }

    void usePool(java.util.function.Consumer<HikariConfig> pool) {
        rig.close();
        rig = prepared(new Rig(kind, pool));
    }

    private Rig prepared(Rig fresh) {
        return getClass().isAnnotationPresent(ShortWaits.class) ? fresh.withShortWaits() : fresh;
    }

    /** Its tests need {@link Rig#withShortWaits}. */
    @Retention(RetentionPolicy.RUNTIME)
    @interface ShortWaits {}

    boolean isMySql() {
        return kind.isInnoDb();
    }
}
