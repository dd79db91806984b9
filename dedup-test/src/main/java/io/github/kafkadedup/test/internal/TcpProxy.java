package io.github.kafkadedup.test.internal;

import io.github.kafkadedup.test.Loopback;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;

/** Stands between a client and a server on loopback, to cut, stall or slow the line and to count its round trips. */
public final class TcpProxy implements AutoCloseable {
    private volatile InetSocketAddress target;

    private final ServerSocket listener;
    private final Set<Socket> sockets = ConcurrentHashMap.newKeySet();
    private final LongAdder roundTrips = new LongAdder();
    private final LongAdder refusals = new LongAdder();
    private volatile Mode mode = Mode.OPEN;
    private volatile long delayNanos;
    private volatile Predicate<byte[]> unwanted = first -> false;

    private enum Mode {
        OPEN,
        DOWN,
        FROZEN
    }

    public TcpProxy(InetSocketAddress target) {
        this.target = target;
        try {
            // A port that was just tried and closed may still be held by a process that another thread is starting.
            listener = new ServerSocket(0, 200, InetAddress.getByName(Loopback.HOST));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        inBackground(this::accept);
    }

    public InetSocketAddress address() {
        return new InetSocketAddress(Loopback.HOST, listener.getLocalPort());
    }

    /** Cuts every connection, and each new one, until {@link #heal}. */
    public void down() {
        mode = Mode.DOWN;
        sockets.forEach(this::drop);
    }

    /** Keeps connections open but passes nothing on, until {@link #heal}. */
    public void freeze() {
        mode = Mode.FROZEN;
    }

    /** Leads the connections from now on to another server. */
    public void leadTo(InetSocketAddress other) {
        target = other;
    }

    public void heal() {
        mode = Mode.OPEN;
    }

    /** Passes on nothing of a connection whose first bytes are such, and closes it. */
    public void dropConnectionsThatBeginWith(Predicate<byte[]> firstBytes) {
        unwanted = firstBytes;
    }

    /** Holds back each request by this long. */
    public void delay(Duration delay) {
        delayNanos = delay.toNanos();
    }

    /** Returns how often a client has begun to send after hearing from the server. */
    public long roundTrips() {
        return roundTrips.sum();
    }

    /** Returns how many connections were tried while the line was down. */
    public long refusals() {
        return refusals.sum();
    }

    private void accept() {
        while (!listener.isClosed()) {
            try {
                connect(listener.accept());
            } catch (IOException closed) {
                return;
            }
        }
    }

    private void connect(Socket client) {
        Socket server = new Socket();
        sockets.addAll(List.of(client, server));
        try {
            if (mode == Mode.DOWN) {
                throw new ConnectException("The line is down");
            }
            server.connect(target);
            client.setTcpNoDelay(true);
            server.setTcpNoDelay(true);
        } catch (IOException e) {
            refusals.increment();
            drop(client);
            drop(server);
            return;
        }
        AtomicBoolean answered = new AtomicBoolean(true);
        inBackground(() -> pump(client, server, unwanted, () -> {
            if (answered.getAndSet(false)) {
                roundTrips.increment();
                LockSupport.parkNanos(delayNanos);
            }
        }));
        inBackground(() -> pump(server, client, first -> false, () -> answered.set(true)));
    }

    private void pump(Socket from, Socket to, Predicate<byte[]> dropped, Runnable beforeWrite) {
        byte[] buffer = new byte[1 << 16];
        try {
            InputStream in = from.getInputStream();
            int first = in.read(buffer);
            boolean wanted = first < 0 || !dropped.test(Arrays.copyOf(buffer, first));
            for (int read = first; wanted && read >= 0; read = in.read(buffer)) {
                while (mode == Mode.FROZEN) {
                    LockSupport.parkNanos(5_000_000);
                }
                beforeWrite.run();
                to.getOutputStream().write(buffer, 0, read);
            }
        } catch (IOException cut) {
            // Either side went away; the other is dropped below.
        } finally {
            drop(from);
            drop(to);
        }
    }

    private void drop(Socket socket) {
        sockets.remove(socket);
        try {
            socket.close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static void inBackground(Runnable task) {
        Thread thread = new Thread(task, "tcp-proxy");
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public void close() throws IOException {
        listener.close();
        down();
    }
}
