package io.github.kafkadedup.test;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;

/** Addresses and folders for servers that nobody else can reach. */
public final class Loopback {
    public static final String HOST = "127.0.0.1";

    // Below the ephemeral range, so that no client socket takes a port while its server restarts.
    private static final AtomicInteger NEXT_PORT =
            new AtomicInteger(10_000 + ThreadLocalRandom.current().nextInt(20_000));

    private Loopback() {}

    /** Returns an address on which nothing listens just now. */
    public static InetSocketAddress freeAddress() {
        for (int tries = 0; tries < 1000; tries++) {
            InetSocketAddress address = new InetSocketAddress(HOST, NEXT_PORT.getAndIncrement());
            try (ServerSocket socket = new ServerSocket()) {
                socket.bind(address);
                return address;
            } catch (IOException taken) {
                // The next port may be free.
            }
        }
        throw new IllegalStateException("No free port on " + HOST);
    }
}
