package io.github.kafkadedup.core;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.alibaba.druid.pool.DruidDataSource;
import io.github.kafkadedup.test.DatabaseKind;
import java.beans.PropertyDescriptor;
import java.io.IOException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import javax.sql.DataSource;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.beans.BeanUtils;
import org.springframework.core.io.Resource;
import org.springframework.core.io.support.PathMatchingResourcePatternResolver;
import org.springframework.jdbc.support.JdbcUtils;
import tools.jackson.databind.json.JsonMapper;

/** What stands between the library and its servers, and what an IDE makes of its settings. */
class SurroundingsTest {
    @AutoClose
    private final Rig rig = new Rig(DatabaseKind.POSTGRESQL).withShortWaits();

    private DruidDataSource druid(String filters) throws SQLException {
        DruidDataSource pool = rig.own(new DruidDataSource());
        pool.setUrl(rig.db.urlThrough(rig.db.server().address()));
        pool.setUsername(rig.db.server().user());
        pool.setPassword(rig.db.server().password());
        pool.setFilters(filters);
        return pool;
    }

    private Outcome<Void> callThrough(DataSource pool) throws Exception {
        return rig.own(Deduplicator.builder(pool).settings(rig.settings).build())
                .scope(Rig.SCOPE, EXTERNAL)
                .open()
                .key("a")
                .run(() -> {});
    }

    @Test
    void startUpFindsOutThatDruidsWallRefusesItsStatements() throws Exception {
        assertThat(callThrough(druid("stat"))).isInstanceOf(Outcome.Ran.class);
        DataSource walled = druid("wall");

        assertThatThrownBy(() -> callThrough(walled)).hasMessageContainingAll("statements are refused", "Druid's wall");
    }

    @Test
    void everySettingThatAnIdeOffersCanBeBound() throws IOException {
        List<String> names = new ArrayList<>();
        for (Resource file : new PathMatchingResourcePatternResolver()
                .getResources("classpath*:META-INF/*spring-configuration-metadata.json")) {
            JsonMapper.shared()
                    .readTree(file.getContentAsByteArray())
                    .path("properties")
                    .forEach(each -> names.add(each.get("name").asString()));
        }
        names.removeIf(name -> !name.startsWith("dedup.") || name.equals("dedup.scopes"));

        assertThat(names).contains("dedup.retry.for").allSatisfy(name -> {
            Class<?> type = DedupSettings.class;
            for (String part : name.substring("dedup.".length()).split("\\.", -1)) {
                PropertyDescriptor property = BeanUtils.getPropertyDescriptor(
                        type, JdbcUtils.convertUnderscoreNameToPropertyName(part.replace('-', '_')));
                assertThat(property).as(name).isNotNull();
                type = property.getPropertyType();
            }
        });
    }
}
