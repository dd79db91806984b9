package io.github.kafkadedup.demo;

import static io.github.kafkadedup.test.Conditions.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.kafkadedup.core.Operator;
import io.github.kafkadedup.test.ListenerDrill;
import io.github.kafkadedup.test.Loopback;
import io.github.kafkadedup.test.RealServers;
import io.github.kafkadedup.test.Topics;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.context.ApplicationContext;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;
import org.springframework.web.client.HttpClientErrorException;
import org.springframework.web.client.RestClient;
import tools.jackson.databind.json.JsonMapper;

@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.DEFINED_PORT, properties = "gateway.token=test")
@RealServers
@DirtiesContext
@Execution(ExecutionMode.SAME_THREAD)
class PaymentsTest {
    private static final int PORT = Loopback.freeAddress().getPort();
    private static final String URL = "http://127.0.0.1:" + PORT;

    @AutoClose
    private static StandInGateway gateway;

    @Autowired
    ApplicationContext context;

    @Autowired
    Books books;

    @Autowired
    Topics topics;

    @DynamicPropertySource
    static void gateway(DynamicPropertyRegistry properties) throws IOException {
        InetSocketAddress address = Loopback.freeAddress();
        gateway = new StandInGateway(address, URL, "test");

        properties.add("gateway.url", () -> "http://127.0.0.1:" + address.getPort());
        properties.add("server.port", () -> PORT);
    }

    private static ProducerRecord<byte[], byte[]> order(String id) {
        return record("orders", id);
    }

    private static ProducerRecord<byte[], byte[]> record(String topic, String id) {
        return Topics.record(
                topic,
                id,
                JsonMapper.shared().writeValueAsString(new Order("shop", id, id, 500, null)),
                "messageId",
                id);
    }

    @Test
    void pointsAreAwardedOnce() {
        ListenerDrill.of(context, "points")
                .record(id -> record("order-paid", id))
                .effect("points", id -> books.progress("shop-" + id).awarded())
                .run();
    }

    @Test
    void anOrderIsChargedMailedBookedAndAnnouncedOnce() {
        ListenerDrill.of(context, "fulfil")
                .record(id -> Topics.record(
                        "orders",
                        id,
                        "{\"shop\": \"shop\", \"orderId\": \"" + id + "\", \"customer\": \"c-1\", \"cents\": 500}"))
                .effect("charge", id -> gateway.chargesOf("shop-" + id))
                .effect("mail", id -> Collections.frequency(gateway.mails(), "shop-" + id))
                .effect("receipt", id -> books.progress("shop-" + id).booked())
                .send("event", "order-paid")
                .run();
    }

    @Test
    void aDeclinedCardIsAResultAndOpensNoCase() {
        gateway.arrange("shop-declined", StandInGateway.Mishap.DECLINE);

        topics.send(order("declined"));

        eventually(() -> assertThat(books.progress("shop-declined")).isEqualTo(new Books.Progress(0, 0, 1, 0, 0)));
        assertThat(gateway.mails()).doesNotContain("shop-declined");
        assertThat(context.getBean(Operator.class)
                        .find("fulfil", List.of("shop", "declined"))
                        .cases())
                .isEmpty();
    }

    @Test
    void anOrderPlacedTwiceGoesFromClickToPointsOnce() {
        String reference = Shopper.clickTwiceAndWait(URL);

        assertThat(gateway.chargesOf(reference)).isEqualTo(1);
        assertThat(gateway.mails()).containsOnlyOnce(reference);
    }

    @Test
    void aCallbackWithoutTheGatewaysTokenIsRefused() {
        assertThatThrownBy(() -> RestClient.create(URL)
                        .post()
                        .uri(GatewayToken.CALLBACK)
                        .body(new OrderController.Notice("1", "web-1"))
                        .retrieve()
                        .toBodilessEntity())
                .isInstanceOf(HttpClientErrorException.Unauthorized.class);
    }

    @ParameterizedTest
    @ValueSource(strings = {"alerts.yaml", "dashboard.json"})
    void theAlertRulesAndTheDashboardUseOnlyMetersAndLabelsThatTheServiceExports(String file) throws IOException {
        String scrape = RestClient.create(URL)
                .get()
                .uri("/actuator/prometheus")
                .retrieve()
                .body(String.class);
        // A label that is grouped by, the meter, and a label that is selected by.
        List<MatchResult> used = Pattern.compile("(?:by \\(([\\w, ]+)\\) [\\w(]*?)?(dedup_\\w+)(?:\\{(\\w+))?")
                .matcher(Files.readString(Path.of("../docker", file)))
                .results()
                .toList();

        assertThat(used).hasSizeGreaterThan(10).allSatisfy(use -> {
            String meter = "(?m)^" + use.group(2);
            assertThat(scrape).containsPattern(meter + "[{ ]");
            Pattern.compile("\\w+")
                    .matcher(use.group(1) + " " + use.group(3))
                    .results()
                    .map(MatchResult::group)
                    .filter(label -> !label.matches("null|instance"))
                    .forEach(label -> assertThat(scrape).containsPattern(meter + "\\{(.*,)?" + label + "="));
        });
        assertThat(RestClient.create(URL)
                        .get()
                        .uri("/actuator/health")
                        .retrieve()
                        .body(String.class))
                .contains("\"dedup\"", "\"lock\":\"redis");
    }
}
