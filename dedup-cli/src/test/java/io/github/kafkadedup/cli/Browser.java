package io.github.kafkadedup.cli;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.kafkadedup.test.internal.Programs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.openqa.selenium.By;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.WebDriverException;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;

/** Headless Chromium, which can reach nothing but loopback. */
final class Browser implements AutoCloseable {
    final ChromeDriver driver;

    Browser(Path profile) {
        ChromeOptions options = new ChromeOptions()
                .setBinary(Programs.require("chromium").toFile())
                .addArguments(
                        "--headless",
                        "--window-size=1500,1100",
                        "--disable-gpu",
                        "--disable-quic",
                        "--no-first-run",
                        "--disable-background-networking",
                        "--disable-component-update",
                        "--disable-sync",
                        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                        "--user-data-dir=" + profile);
        if (System.getProperty("user.name").equals("root")) {
            options.addArguments("--no-sandbox");
        }
        driver = new ChromeDriver(
                new ChromeDriverService.Builder()
                        .usingDriverExecutable(Programs.require("chromedriver").toFile())
                        .build(),
                options);
    }

    /** The page is redrawn after each call, so a step is repeated until it finds its element. */
    void step(Runnable action) {
        eventually(() -> {
            try {
                action.run();
            } catch (WebDriverException | java.util.NoSuchElementException notYet) {
                throw new AssertionError(notYet);
            }
        });
    }

    void click(String within, String text) {
        step(() -> driver.findElements(By.cssSelector(within + " :is(button, a)")).stream()
                .filter(each -> text.startsWith("#")
                        ? each.getText().equals(text)
                        : each.getText().contains(text))
                .findFirst()
                .orElseThrow()
                .click());
    }

    void type(String id, String text) {
        step(() -> {
            driver.findElement(By.id(id)).clear();
            driver.findElement(By.id(id)).sendKeys(text);
        });
    }

    String text(String selector) {
        return driver.findElement(By.cssSelector(selector)).getText();
    }

    void expect(String selector, String... texts) {
        step(() -> assertThat(text(selector)).contains(texts));
    }

    void screenshot(String name) throws IOException {
        Files.write(Path.of("target", name + ".png"), driver.getScreenshotAs(OutputType.BYTES));
    }

    @Override
    public void close() {
        driver.quit();
    }
}
