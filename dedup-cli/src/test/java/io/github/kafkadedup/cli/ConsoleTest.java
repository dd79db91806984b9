package io.github.kafkadedup.cli;

import static io.github.kafkadedup.test.Conditions.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.cli.console.ConsoleApi;
import io.github.kafkadedup.cli.console.ConsoleServer;
import io.github.kafkadedup.core.Reason;
import io.github.kafkadedup.core.key.KeySource;
import io.github.kafkadedup.test.DatabaseKind;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.internal.Programs;
import io.github.kafkadedup.test.internal.Workspace;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.WebDriverException;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;

class ConsoleTest {
    @AutoClose
    private final Workspace workspace = new Workspace("console");

    private final Backoffice office = workspace.own(new Backoffice(DatabaseKind.POSTGRESQL));
    private final ConsoleServer server;
    private ChromeDriver browser;

    ConsoleTest() throws IOException {
        server = workspace.own(new ConsoleServer(new ConsoleApi(office.operator, "on-call"), 0));
    }

    private String status(String request) throws IOException {
        try (Socket socket = new Socket(Loopback.HOST, URI.create(server.link()).getPort())) {
            socket.getOutputStream().write((request + "\r\nContent-Length: 2\r\n\r\n{}").getBytes(UTF_8));
            return new String(socket.getInputStream().readNBytes(12), UTF_8).substring(9);
        }
    }

    @Test
    void dataNeedsTheTokenAndEveryRequestTheConsolesOwnHostAndOrigin() throws IOException {
        String call = "POST /api/scopes HTTP/1.1\r\nHost: ";
        String token = "\r\nAuthorization: Bearer " + URI.create(server.link()).getFragment();

        assertThat(status(call + "localhost:1" + token + "\r\nOrigin: http://localhost:1"))
                .isEqualTo("200");
        assertThat(status(call + "localhost:1")).isEqualTo("401");
        assertThat(status(call + "localhost:1" + token + "x")).isEqualTo("401");
        assertThat(status(call + "localhost.example" + token)).isEqualTo("403");
        assertThat(status(call + "localhost:1" + token + "\r\nOrigin: http://localhost:2"))
                .isEqualTo("403");
        assertThat(status("GET / HTTP/1.1\r\nHost: rebound.example")).isEqualTo("403");
    }

    private void openBrowser() {
        ChromeOptions options = new ChromeOptions()
                .setBinary(Programs.require("chromium").toFile())
                .addArguments(
                        "--headless",
                        "--window-size=1440,960",
                        "--disable-gpu",
                        "--disable-quic",
                        "--no-first-run",
                        "--disable-background-networking",
                        "--disable-component-update",
                        "--disable-sync",
                        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                        "--user-data-dir=" + workspace.resolve("profile"));
        if (System.getProperty("user.name").equals("root")) {
            options.addArguments("--no-sandbox");
        }
        browser = new ChromeDriver(
                new ChromeDriverService.Builder()
                        .usingDriverExecutable(Programs.require("chromedriver").toFile())
                        .build(),
                options);
        workspace.own(browser::quit);
        browser.get(server.link());
    }

    /** The page is redrawn after each call, so a step is repeated until it finds its element. */
    private void step(Runnable action) {
        eventually(() -> {
            try {
                action.run();
            } catch (WebDriverException | NoSuchElementException notYet) {
                throw new AssertionError(notYet);
            }
        });
    }

    private void click(String within, String text) {
        step(() -> browser.findElements(By.cssSelector(within + " button")).stream()
                .filter(button -> button.getText().contains(text))
                .findFirst()
                .orElseThrow()
                .click());
    }

    private void expect(String selector, String... texts) {
        step(() -> assertThat(browser.findElement(By.cssSelector(selector)).getText())
                .contains(texts));
    }

    private void screenshot(String name) throws IOException {
        Files.write(Path.of("target", name + ".png"), browser.getScreenshotAs(OutputType.BYTES));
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
        office.operator.createScope("points", KeySource.MESSAGE_ID, 1);
        openBrowser();

        expect("nav", office.scope, "8", "oldest");
        expect(".groups", "java.net.ConnectException", "java.net.SocketTimeoutException", "CONFLICT");
        assertThat(browser.getCurrentUrl()).doesNotContain("#");
        click("main", "#1");
        expect("#detail", "Read timed out", "\"orderId\":1043", "parked as UNKNOWN", "acme | 1045");
        screenshot("console");

        office.broken = false;
        click("#detail", "It did not happen");
        expect("dialog", "applies to 1 case", "it happens twice");
        screenshot("console-preview");
        assertThat(office.open()).hasSize(8);
        browser.findElement(By.id("why")).sendKeys("checked with the gateway");
        click("dialog", "It did not happen");
        expect("#history", "did not happen by on-call", "checked with the gateway");
        eventually(() -> assertThat(office.open()).hasSize(5));

        click(".groups", "ConnectException");
        click("main .bar", "Discard");
        expect("dialog", "applies to 4 cases");
        office.broken = true;
        office.pay(markup, markup, "refused after the preview");
        click("dialog", "Discard");
        expect("#notice", "4 applied");
        assertThat(office.open()).containsExactly(Reason.CONFLICT, Reason.FAILED);

        click("main", "#9");
        expect("#detail", markup);
        assertThat(browser.findElements(By.tagName("img"))).isEmpty();
        WebElement search = browser.findElement(By.id("text"));
        search.sendKeys("1042\n");
        expect("#list", "SUCCEEDED", "CONFLICT");
        assertThat((List<?>)
                        browser.executeScript("return performance.getEntriesByType('resource').map(each => each.name)"))
                .isNotEmpty()
                .allMatch(url -> url.toString().startsWith(browser.getCurrentUrl()));
    }

    @Test
    void aGroupSelectsItsOwnCases() {
        IntStream.range(0, 7).forEach(i -> office.pay("customer-" + i, i, i < 2 ? "502" : "504"));
        office.broken = false;
        openBrowser();

        step(() -> browser.findElement(By.cssSelector(".groups button:nth-child(2)"))
                .click());
        click("main .bar", "It did not happen");
        expect("dialog", "This applies to");
        assertThat(browser.findElement(By.tagName("dialog")).getText()).contains("applies to 2 cases");
        click("dialog", "It did not happen");

        eventually(() -> assertThat(office.open()).hasSize(5));
        assertThat(office.charged).hasSize(2).allMatch(payment -> payment.contains("502"));
    }

    @Test
    void theSecondOfTwoTabsIsToldOfTheFirstsDecision() throws IOException {
        office.pay("customer", 1, "timeout");
        office.stopApplication();
        openBrowser();
        String first = browser.getWindowHandle();
        click("main", "#1");
        click("#detail", "It did not happen");
        expect("dialog", "applies to 1 case");
        String second =
                browser.switchTo().newWindow(org.openqa.selenium.WindowType.TAB).getWindowHandle();
        browser.get(server.link());
        click("main", "#1");
        expect("#detail", "Mark as succeeded");

        browser.switchTo().window(first).findElement(By.id("why")).sendKeys("no such charge");
        click("dialog", "It did not happen");
        expect("#notice", "1 applied");
        browser.switchTo().window(second);
        click("#detail", "Mark as succeeded");

        expect("dialog", "This applies to");
        screenshot("console-second");
        assertThat(browser.findElement(By.tagName("dialog")).getText())
                .contains("applies to 0 cases", "\"did not happen\" by on-call", "no such charge");
        assertThat(office.open()).containsExactly(Reason.FAILED);
    }

    @Test
    void aSearchGivesTheTrueStateOrSaysThatItCannotTell() throws IOException {
        office.pay("customer", 1234, "fine");
        openBrowser();
        expect("#list", "No open cases");
        Function<String, String> search = text -> {
            WebElement before = browser.findElement(By.cssSelector("#list > *"));
            browser.findElement(By.id("text")).clear();
            browser.findElement(By.id("text")).sendKeys(text + "\n");
            step(() ->
                    assertThat(browser.findElement(By.cssSelector("#list > *"))).isNotEqualTo(before));
            return browser.findElement(By.id("list")).getText();
        };

        for (String text : List.of("acme 1234", "acme|1234", "acme | 1234")) {
            assertThat(search.apply(text)).contains("SUCCEEDED").doesNotContainIgnoringCase("partial");
        }
        assertThat(search.apply("m-1234"))
                .contains("Cannot tell from a message id in this scope")
                .doesNotContain("never arrived");
        assertThat(search.apply("acme | 123")).contains("acme | 1234").containsIgnoringCase("partial matches");
        screenshot("console-search");
    }

    @Test
    void aDoubtfulStepGetsItsResultAndARefusedSendIsRetriedOrDiscarded() throws IOException {
        Checkout checkout = workspace.own(new Checkout(office));
        List<String> cases = List.of(checkout.order("first"), checkout.order("second"));
        openBrowser();

        expect("main", "first at step charge");
        for (String id : cases) {
            click("main", "#" + id);
            expect("#detail h2", "Case " + id);
            expect("#steps", "reserve", "\"<b>shelf 7</b>\"", "charge", "UNKNOWN");
            browser.findElement(By.id("result")).sendKeys("{\"number\": \"r-" + id + "\"}");
            screenshot("step");
            click("#detail", "Mark as succeeded");
            expect("#dialog", "Only the step charge will count as done");
            click("#dialog", "Mark as succeeded");
            expect("#notice", "1 applied");
            checkout.awaitRefusedSends(Integer.parseInt(id));
        }

        browser.navigate().refresh();
        expect("#sends", checkout.events + " first", "There is no topic");
        screenshot("sends");
        click("#sends", "Discard");
        expect("#dialog", "It will never reach " + checkout.events, "r-1");
        click("#dialog", "Discard");
        expect("#notice", "Send 1 is discarded");
        click("#sends", "Retry");
        expect("#notice", "Send 2 will be tried again");
        office.topics.create(checkout.events, 1);
        checkout.assertOnlyEvent("r-2");
    }
}
