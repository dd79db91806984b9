package io.github.kafkadedup.cli;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.cli.console.ConsoleApi;
import io.github.kafkadedup.cli.console.ConsoleServer;
import io.github.kafkadedup.cli.view.Databases;
import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.internal.FaultyDataSource;
import io.github.kafkadedup.test.internal.Workspace;
import java.io.IOException;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;
import org.openqa.selenium.By;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.WindowType;

@ParameterizedClass
@EnumSource(names = {"POSTGRESQL", "MARIADB"})
@Tag("long")
class ConsoleTest {
    @AutoClose
    private final Workspace workspace = new Workspace("console");

    private final Backoffice office;
    private final FaultyDataSource database;
    private final ConsoleServer server;
    private final Browser page;

    ConsoleTest(DatabaseKind kind) throws IOException {
        office = workspace.own(new Backoffice(kind));
        database = new FaultyDataSource(office.db.pool(pool -> {}));
        server = workspace.own(new ConsoleServer(new ConsoleApi(Databases.of(new Operator(database)), ""), 0));
        page = workspace.own(new Browser(workspace.resolve("profile")));
    }

    private void open() {
        page.driver.get(server.link());
    }

    private void confirm(String action, String who) {
        page.type("who", who);
        page.click("dialog .actions", action);
    }

    @Test
    void somebodyOnCallFindsInspectsAndDecidesCases() throws IOException {
        String markup = "<img src=x onerror=\"document.title='run'\">";
        office.pay("customer-7", 1042, "fine");
        office.pay("customer-12", 1043, "timeout");
        office.pay("customer-12", 1044, "second order");
        office.pay("customer-12", 1045, "third order");
        IntStream.range(0, 4).forEach(i -> office.pay("customer-2" + i, 1050 + i, "refused"));
        office.pay("customer-7", 1042, "another amount");
        office.db
                .jdbc()
                .update("UPDATE dedup_case SET tries_left = 1, failures = 5, due_ms = opened_ms + 600000 WHERE id = 7");
        office.operator.createScope("points", KeySource.MESSAGE_ID, 1);
        open();

        page.expect("#tabs", "Waits for a person\n5", "Recovering\n1", "Held\n2");
        page.expect(
                ".groups",
                "java.net.ConnectException",
                "java.net.SocketTimeoutException",
                "differ in note",
                "ignore = \"note\"");
        page.expect("#chart", "8 opened", "0 closed");
        assertThat(page.text("#list")).doesNotContain("1053", "1044");
        assertThat(page.driver.getCurrentUrl()).doesNotContain("#");
        page.click("main", "#8");
        page.expect("#conflict", "note \"fine\" \"another amount\"");
        page.expect(
                "#detail", "has already been done for acme | 1042", "\"note\":\"fine\"", "\"note\":\"another amount\"");
        page.screenshot("console-conflict");
        page.click("#tabs", "Recovering");
        page.expect("#list", "1053", "the worker, in 9m");
        // The end of the outage would wake it.
        office.db.jdbc().update("UPDATE dedup_case SET tries_left = 0, failures = 0, due_ms = NULL WHERE id = 7");
        page.click("#tabs", "Held");
        page.expect("#list", "1044", "behind #1");
        page.click("main", "#1");
        page.expect("#detail", "Read timed out", "\"orderId\":1043", "parked as UNKNOWN", "acme | 1045");

        office.broken = false;
        page.click("#detail", "It did not happen");
        page.expect(
                "dialog",
                "Scope " + office.scope + ", case 1, key acme | 1043",
                "applies to 1 case",
                "it happens twice");
        page.click("dialog", "It did not happen");
        page.expect("dialog #trouble", "Give your name");
        page.screenshot("console-preview");
        assertThat(office.open()).hasSize(8);
        page.type("why", "checked with the gateway");
        confirm("It did not happen", "on-call");
        page.expect("#history", "did not happen by on-call", "checked with the gateway");
        eventually(() -> assertThat(office.open()).hasSize(5));

        page.click("#tabs", "Waits");
        page.click(".groups", "ConnectException");
        page.click("main .bar", "Discard");
        page.expect("dialog", "applies to 4 cases");
        office.broken = true;
        office.pay(markup, markup, "refused after the preview");
        page.click("dialog", "Discard");
        page.expect("dialog", "4 applied");
        page.click("dialog", "Close");
        assertThat(office.open()).containsExactly(Reason.CONFLICT, Reason.FAILED);
        page.click("main", "#9");
        page.expect("#detail", markup);
        assertThat(page.driver.findElements(By.tagName("img"))).isEmpty();

        page.click("#tabs", "Closed");
        page.expect("#list", "discarded, by on-call", "ran and succeeded");
        page.screenshot("console-closed");
        assertThat((List<?>) page.driver.executeScript(
                        "return performance.getEntriesByType('resource').map(each => each.name)"))
                .isNotEmpty()
                .allMatch(url -> url.toString().startsWith(server.link().split("#", 2)[0]));
    }

    @Test
    void anAddressSurvivesReloadAndBackAndAColleagueOpensItWithTheToken() {
        office.pay("a", 1, "timeout");
        office.pay("b", 2, "refused");
        open();
        page.click(".groups", "ConnectException");
        page.expect("main .bar", "THIS GROUP");
        page.click("main", "#2");
        page.expect("#detail h2", "Case 2");
        String address = page.driver.getCurrentUrl();
        page.type("text", "acme 1\n");
        page.expect("#list", "IN THE INBOX");

        page.driver.navigate().refresh();
        page.expect("#list", "IN THE INBOX", "acme | 1");
        page.driver.navigate().back();
        page.expect("#detail h2", "Case 2");
        page.expect("main .bar", "THIS GROUP");
        page.type("text", "#1\n");
        page.expect("#detail h2", "Case 1");

        page.driver.executeScript("localStorage.clear()");
        page.driver.get(address);
        page.type("token", server.link());
        page.click("dialog", "Open");
        page.expect("#detail h2", "Case 2");
    }

    @Test
    void itRefreshesItselfAndAFailureShowsAndLeavesPanelAndListTogether() throws IOException {
        office.pay("a", 1, "refused");
        open();
        page.click("main", "#1");
        page.expect("#detail h2", "Case 1");
        String asOf = page.text("#as-of");
        office.pay("b", 2, "refused");
        page.expect("#list", "acme | 2");
        assertThat(page.text("#as-of")).startsWith("As of 20").isNotEqualTo(asOf);

        database.intercept(call -> {
            throw call.cut();
        });
        page.click("main", "#2");

        page.expect("#notice", "database did not answer");
        page.expect("#stale", "What you see is from");
        page.screenshot("console-away");
        assertThat(List.of(page.text("#detail h2"), page.text("tr.chosen a"), page.driver.getCurrentUrl()))
                .satisfiesExactly(
                        panel -> assertThat(panel).contains("Case 1"),
                        line -> assertThat(line).isEqualTo("#1"),
                        url -> assertThat(url).endsWith("case=1"));
        database.heal();
        page.type("text", "#99\n");
        page.expect("#notice", "There is no case 99");
        assertThat(page.text("#detail h2")).contains("Case 1");
    }

    @Test
    void aGroupSelectsItsOwnCasesAndIsDecidedAtARateWithProgressThroughAReload() throws IOException {
        IntStream.range(0, 7).forEach(i -> office.pay("customer-" + i, i, i < 3 ? "502" : "504"));
        office.broken = false;
        open();
        page.step(() -> page.driver
                .findElement(By.cssSelector(".groups a:nth-child(2)"))
                .click());
        page.click("main .bar", "It did not happen");
        page.expect("dialog", "applies to 3 cases");
        page.type("rate", "0.25");

        confirm("It did not happen", "on-call");

        page.expect("#progress", " of 3 done");
        page.screenshot("console-progress");
        page.driver.navigate().refresh();
        page.expect("dialog", "3 applied");
        eventually(() -> assertThat(office.open()).hasSize(4));
        assertThat(office.charged).hasSize(3).allMatch(payment -> payment.contains("502"));
    }

    @Test
    void previewsInTwoTabsStandSideBySideUnderTheirOwnNamesAndTheSecondOfTwoDecisionsIsTold() {
        office.pay("a", 1, "timeout");
        office.pay("b", 2, "refused");
        office.stopApplication();
        open();
        String first = page.driver.getWindowHandle();
        page.click("main", "#1");
        page.click("#detail", "It did not happen");
        page.expect("dialog", "applies to 1 case");
        String second = page.driver.switchTo().newWindow(WindowType.TAB).getWindowHandle();
        open();
        page.click("main", "#2");
        page.click("#detail", "Discard");
        confirm("Discard", "second shift");
        page.expect("#history", "discard by second shift");
        page.click("main", "#1");
        page.expect("#detail h2", "Case 1");
        page.click("#detail", "Mark as succeeded");
        page.expect("dialog", "applies to 1 case");

        page.driver.switchTo().window(first);
        page.type("why", "no such charge");
        confirm("It did not happen", "first shift");
        page.expect("#notice", "1 applied");
        page.driver.switchTo().window(second);
        confirm("Mark as succeeded", "second shift");

        page.expect("dialog", "0 applied", "\"did not happen\" by first shift", "no such charge");
        assertThat(office.open()).containsExactly(Reason.FAILED);
    }

    @Test
    void aSearchGivesTheTrueStateOrSaysThatItCannotTell() throws IOException {
        office.pay("customer", 1234, "fine");
        open();
        page.expect("#list", "No case waits for a person");
        Function<String, String> search = text -> {
            WebElement before = page.driver.findElement(By.cssSelector("#list > *"));
            page.type("text", text + "\n");
            page.step(() -> assertThat(page.driver.findElement(By.cssSelector("#list > *")))
                    .isNotEqualTo(before));
            return page.text("#list");
        };

        for (String text : List.of("acme 1234", "acme|1234", "acme | 1234")) {
            assertThat(search.apply(text)).contains("SUCCEEDED").doesNotContainIgnoringCase("partial");
        }
        assertThat(search.apply("m-1234"))
                .contains("Cannot tell from a message id in this scope")
                .doesNotContain("never arrived");
        assertThat(search.apply("acme | 123")).contains("acme | 1234").containsIgnoringCase("partial matches");
        page.screenshot("console-search");
    }

    @Test
    void aCaseThatOpensBehindAnErasuresPreviewIsNotErased() {
        office.pay("a", "secret", "refused");
        open();
        page.type("text", "acme secret\n");
        page.click("#list", "Erase this key");
        page.expect("dialog", "1 key(s) and 1 case(s)");
        office.pay("b", "secret", "refused");
        List<Reason> before = office.open();

        confirm("Erase", "on-call");

        page.expect("dialog", "changed since the preview");
        assertThat(office.open()).hasSize(2).isEqualTo(before);
    }

    @Test
    void aRecordIsCorrectedAKeyErasedAndTheScopeReset() throws IOException {
        office.pay("a", "secret", "refused");
        open();
        page.click("main", "#1");
        page.click("#detail", "Correct and replay");
        page.type("value", "{\"shop\": ");
        page.click("dialog", "Preview");
        page.expect("dialog #trouble", "the corrected one is not");
        page.screenshot("console-editor");
        String mended = "{\"shop\":\"acme\",\"orderId\":\"secret\",\"note\":\"caf\u00e9\"}";
        page.type("value", mended);
        page.click("dialog", "Preview");
        confirm("Correct and replay", "on-call");
        page.expect("#history", "corrected by on-call");
        eventually(() -> assertThat(office.open()).isEmpty());
        assertThat(office.charged).containsExactly(mended);

        page.type("text", "acme secret\n");
        page.click("#list", "Erase this key");
        page.click("dialog", "Erase");
        page.expect("dialog", "Erased the text of 1 key(s) and 1 case(s)", "Out of reach");
        page.click("dialog", "Close");
        assertThat(office.dump()).doesNotContain("secret");

        page.click("#tabs", "Erase and reset");
        page.click("#list", "Reset the scope");
        page.step(() -> assertThat(page.text("body")).contains("is running in 1 instance"));
        page.step(() -> page.driver.executeScript("document.getElementById('dialog').close()"));
        office.stopApplication();
        page.click("#list", "Reset the scope");
        page.expect("dialog", "DANGER");
        page.type("word", office.scope);
        page.screenshot("console-reset");
        page.click("dialog", "Reset");
        page.expect("#list", "on-call erase", "on-call reset");
        assertThat(office.db.number("SELECT COUNT(*) FROM dedup_inbox")).isZero();
    }

    @Test
    void aDoubtfulStepGetsItsResultAndARefusedSendIsRetriedOrDiscarded() throws IOException {
        Checkout checkout = workspace.own(new Checkout(office));
        List<String> cases = List.of(checkout.order("first"), checkout.order("second"));
        open();
        page.expect("main", "first at step charge");

        for (String id : cases) {
            page.click("main", "#" + id);
            page.expect("#detail h2", "Case " + id);
            page.expect("#steps", "reserve", "\"<b>shelf 7</b>\"", "charge", "UNKNOWN");
            page.screenshot("console-step");
            page.click("#detail", "Mark as succeeded");
            page.type("result", "{\"number\": \"r-" + id + "\"}");
            page.click("dialog", "Preview");
            page.expect("dialog", "Only the step charge will count as done");
            confirm("Mark as succeeded", "on-call");
            page.expect("#notice", "1 applied");
            checkout.awaitRefusedSends(Integer.parseInt(id));
        }

        page.driver.navigate().refresh();
        page.expect("#sends", checkout.events + " first", checkout.events + " second", "There is no topic");
        page.click("#sends", "Discard");
        page.expect("dialog", "It will never reach " + checkout.events, "r-1");
        page.click("dialog", "Discard");
        page.expect("#notice", "Send 1 is discarded");
        page.click("#sends", "Retry");
        page.expect("#notice", "Send 2 will be tried again");
        office.topics.create(checkout.events, 1);
        checkout.assertOnlyEvent("r-2");
    }
}
