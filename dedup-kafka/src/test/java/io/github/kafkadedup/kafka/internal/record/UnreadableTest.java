package io.github.kafkadedup.kafka.internal.record;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.io.IOException;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.kafka.support.serializer.DeserializationException;

class UnreadableTest {
    static Stream<Arguments> failures() {
        return Stream.of(
                arguments(new java.net.SocketTimeoutException(), false),
                arguments(new org.apache.kafka.common.errors.DisconnectException(new java.io.EOFException()), false),
                arguments(
                        new IOException("the parser of headers received no bytes", new java.io.EOFException()), false),
                arguments(new java.io.EOFException(), true),
                arguments(new com.google.protobuf.InvalidProtocolBufferException("cut short"), true),
                arguments(new IllegalArgumentException(), true));
    }

    @ParameterizedTest
    @MethodSource("failures")
    void badBytesAreToldFromSomethingBeingAway(Exception cause, boolean forGood) {
        assertThat(Unreadable.forGood(new DeserializationException("", new byte[0], false, cause)))
                .isEqualTo(forGood);
    }
}
