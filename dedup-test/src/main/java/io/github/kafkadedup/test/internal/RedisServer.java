package io.github.kafkadedup.test.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.kafkadedup.test.Loopback;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.util.List;
import org.springframework.util.Assert;
import redis.embedded.core.ExecutableProvider;

/** The installed {@code redis-server}, or else the older build that comes as a Maven dependency. */
public final class RedisServer implements AutoCloseable {
    private final Workspace workspace = new Workspace("redis");
    private final InetSocketAddress address = Loopback.freeAddress();
    private final ServerProcess process;

    private RedisServer() {
        String program = Programs.find("redis-server").orElseGet(this::unpack).toString();
        process = workspace.own(new ServerProcess(
                List.of(program, "--bind", Loopback.HOST, "--port", String.valueOf(address.getPort()), "--save", ""),
                workspace.resolve("redis.log")));
    }

    public static RedisServer start() {
        RedisServer server = new RedisServer();
        server.process.awaitListening(server.address);
        return server;
    }

    private Path unpack() {
        try {
            return ExecutableProvider.newJarResourceProvider(
                            workspace.resolve("").toFile())
                    .get()
                    .toPath();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public InetSocketAddress address() {
        return address;
    }

    /** Returns the server's process, to kill or freeze. */
    public ServerProcess process() {
        return process;
    }

    public void flush() {
        try (Socket socket = new Socket(address.getAddress(), address.getPort())) {
            socket.getOutputStream().write("FLUSHALL\r\n".getBytes(UTF_8));
            Assert.state(socket.getInputStream().read() == '+', "Redis refused FLUSHALL");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        workspace.close();
    }
}
