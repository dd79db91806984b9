package io.github.kafkadedup.cli;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.cli.console.ConsoleApi;
import io.github.kafkadedup.cli.console.ConsoleServer;
import io.github.kafkadedup.cli.view.Databases;
import io.github.kafkadedup.core.Operator;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

class TenantCommandsTest {
    @AutoClose
    private final Branches app = new Branches();

    @Test
    void commandsShowEveryDatabaseAndItsTenantsAndSayWhichIsMissing() {
        assertThat(app.dedup("cases").out())
                .containsSubsequence(
                        "Database main", "Database eu", "TENANT", "acme", "initech", "Database us", "globex");
        assertThat(app.dedup("cases", "--tenant", "acme").out())
                .contains("acme")
                .doesNotContain("initech", "globex");
        assertThat(app.dedup("status").out())
                .contains("1 record(s) of tenant hooli have been postponed", "for database asia");
        assertThat(app.dedup("status", "--tenant", "acme", "--json")
                        .json()
                        .at("/databases/eu/0/failed")
                        .asInt())
                .isOne();
        assertThat(app.dedup("find", "--tenant", "globex", "m-1"))
                .satisfies(run -> assertThat(run.exit() + run.out())
                        .startsWith("0")
                        .contains("globex | m-1")
                        .doesNotContain("acme"));
        assertThat(app.dedup("show", "1"))
                .satisfies(run ->
                        assertThat(run.exit() + run.err()).startsWith("2").contains("--database"));
        assertThat(app.dedup("show", "1", "--database", "us").out()).contains("globex");

        app.lineToUs.down();
        Backoffice.Run partial = app.dedup("cases");

        assertThat(partial.out()).contains("acme").doesNotContain("globex");
        assertThat(partial.err())
                .contains("MISSING: URL 3 (127.0.0.1:" + app.lineToUs.address().getPort())
                .doesNotContain("password=");
        assertThat(partial.exit()).isEqualTo(3);
    }

    @Test
    void statusSaysInEachDatabaseWhatIsLeftWhenNoInstanceListens() {
        app.await(() -> assertThat(app.dedup("status").out()).contains("hooli").doesNotContain("No instance"));

        app.stopListening();

        eventually(() -> assertThat(app.dedup("status").out())
                .containsSubsequence(
                        "Database main",
                        "No instance is listening, so 0 open case(s), 0 send(s) and 1 postponed",
                        "Database eu",
                        "No instance is listening, so 2 open case(s)"));
        assertThat(app.dedup("status", "--database", "us", "--json")
                        .json()
                        .at("/0/withoutListener")
                        .asString())
                .contains("1 open case(s)");
    }

    @Test
    void aDecisionOrAnErasureTakesOnlyItsTenant() {
        app.broken = false;

        assertThat(app.dedup("replay", "--scope", app.scope, "--tenant", "initech", "--yes")
                        .exit())
                .isZero();
        app.await(() -> assertThat(app.paid).containsExactly("initech"));
        assertThat(app.dedup("erase", "--scope", app.scope, "--tenant", "acme", "--yes")
                        .exit())
                .isZero();
        assertThat(app.dedup("erase", "--scope", app.scope, "--tenant", "hooli", "--yes")
                        .out())
                .contains("1 postponed record(s) were deleted");
        assertThat(app.dedup("erase", "--scope", app.scope, "--tenant", "nobody", "--yes")
                        .exit())
                .isOne();

        assertThat(app.dedup("cases", "--closed", "--json").out()
                        + app.dedup("status").out())
                .contains("globex", "initech")
                .doesNotContain("acme", "hooli");
        assertThat(app.databases.get("eu").jdbc().queryForList("SELECT tenant FROM dedup_inbox", String.class))
                .containsExactlyInAnyOrder("initech", null);
        assertThat(app.dedup("reset", "--scope", app.scope, "--database", "eu", "--yes")
                        .err())
                .contains("only together with the main one");
    }

    @Test
    void aTenantMovesOnceAndItsCaseRunsInItsNewDatabase() {
        assertThat(app.dedup("move", "--tenant", "acme", "--from", "eu", "--to", "eu", "--yes")
                        .err())
                .contains("the same database");
        assertThat(app.dedup("move", "--tenant", "acme", "--from", "eu", "--to", "us", "--yes")
                        .out())
                .contains("Moved 1 key(s), 1 case(s) and 0 send(s) of acme");
        assertThat(app.dedup("move", "--tenant", "acme", "--from", "eu", "--to", "us", "--yes")
                        .err())
                .contains("has left that database already");
        app.places.put("acme", "us");
        app.broken = false;

        app.dedup("replay", "--scope", app.scope, "--tenant", "acme", "--database", "us", "--yes");

        app.await(() -> assertThat(app.paid).containsExactly("acme"));
        assertThat(app.dedup("history", "--scope", app.scope).out())
                .containsSubsequence("Database eu", "moved away", "Database us", "moved here");
    }

    @Test
    @Tag("long")
    void theConsoleShowsThemToo(@TempDir Path profile) throws IOException {
        Map<String, Callable<Operator>> ways = new LinkedHashMap<>();
        app.urls()
                .forEach(url -> ways.put(
                        "URL " + (ways.size() + 1),
                        () -> new Operator(new DriverManagerDataSource(url, "postgres", "postgres"))));
        app.databases.get("eu").jdbc().update("UPDATE dedup_timeline SET lost_ms = 1000 * EXTRACT(EPOCH FROM now())");
        try (ConsoleServer server = new ConsoleServer(new ConsoleApi(new Databases(ways), "tester"), 0);
                Browser browser = new Browser(profile)) {
            browser.driver.get(server.link());
            browser.expect("#title", app.scope + " in eu");
            browser.expect("#list", "acme", "initech");
            browser.expect("#loss", "went back in time");
            browser.click("#scopes", "in main");
            browser.expect("#postponed", "tenant hooli");

            browser.click("#scopes", "in eu");
            browser.expect("#title", "in eu");
            browser.type("tenant", "initech\n");
            browser.step(
                    () -> assertThat(browser.text("#list")).contains("initech").doesNotContain("acme"));
            browser.click("#list .groups", "FAILED");
            app.broken = false;
            browser.click("#list .bar", "Replay");
            browser.expect("#dialog", "1 case", "of tenant initech");
            browser.click("#dialog", "Replay");
            app.await(() -> assertThat(app.paid).containsExactly("initech"));
            browser.click("#dialog", "Close");

            app.stopListening();
            browser.click("#scopes", "in main");
            browser.expect("#without-listener", "No instance is listening", "1 postponed record(s)");

            app.lineToUs.down();
            browser.expect("#missing", "no answer: us");
            browser.screenshot("tenants");
        }
    }
}
