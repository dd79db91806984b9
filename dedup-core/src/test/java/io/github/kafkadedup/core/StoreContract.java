package io.github.kafkadedup.core;

import com.zaxxer.hikari.HikariConfig;
import io.github.kafkadedup.test.DatabaseKind;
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
        rig = new Rig(kind);
    }

    @AfterEach
    void closeDatabase() {
        if (rig != null) {
            rig.close();
        }
    }

    void usePool(java.util.function.Consumer<HikariConfig> pool) {
        rig.close();
        rig = new Rig(kind, pool);
    }

    boolean isMySql() {
        return kind.isInnoDb();
    }
}
