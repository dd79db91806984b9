package io.github.kafkadedup.demo;

import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.mockito.ArgumentMatchers.any;
import static org.mockito.ArgumentMatchers.eq;
import static org.mockito.Mockito.doThrow;
import static org.mockito.Mockito.mock;
import static org.mockito.Mockito.times;
import static org.mockito.Mockito.verify;
import static org.mockito.Mockito.when;

import io.github.kafkadedup.core.testing.TestDelivery;
import org.junit.jupiter.api.Test;
import org.springframework.kafka.core.KafkaTemplate;

class OrderListenersTest {
    private final Books books = mock();
    private final Gateway gateway = mock();
    private final Mailer mailer = mock();
    private final KafkaTemplate<String, Object> kafka = mock();

    @Test
    void aMailThatFailsDoesNotChargeAgain() throws Exception {
        Order order = new Order("acme", "1042", "customer-7", 2500, null);
        Receipt receipt = new Receipt("r-1", false);
        when(gateway.charge(eq(order), any())).thenReturn(receipt);
        doThrow(new IllegalStateException("no mail today"))
                .doNothing()
                .when(mailer)
                .confirm(eq(order), any());

        OrderListeners listener = new OrderListeners(books, gateway, mailer, kafka);
        TestDelivery delivery = new TestDelivery();

        assertThatThrownBy(() -> delivery.run(() -> listener.fulfil(order))).hasMessage("no mail today");
        delivery.run(() -> listener.fulfil(order));

        verify(gateway, times(1)).charge(eq(order), any());
        verify(books).addReceipt(order, receipt);
    }
}
