package io.github.kafkadedup.test;

import java.net.InetSocketAddress;
import java.util.UUID;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** A database product together with the driver that reaches it. */
public enum DatabaseKind {
    POSTGRESQL("jdbc:postgresql://%s/postgres?currentSchema=%s"),
    MARIADB("jdbc:mariadb://%s/%s?allowPublicKeyRetrieval=true"),
    /** The MariaDB server, or MySQL under Testcontainers, through MySQL's driver. */
    CONNECTOR_J("jdbc:mysql://%s/%s?sslMode=DISABLED&allowPublicKeyRetrieval=true"),
    H2("jdbc:h2:mem:%2$s;DB_CLOSE_DELAY=-1"),
    /** An installed MySQL server, through its own driver. */
    MYSQL("jdbc:mysql://%s/%s?sslMode=DISABLED&allowPublicKeyRetrieval=true"),
    /** The same, with statements that the server prepares. */
    MYSQL_PREPARED(
            "jdbc:mysql://%s/%s?sslMode=DISABLED&allowPublicKeyRetrieval=true&useServerPrepStmts=true&cachePrepStmts=true");

    private final String url;

    DatabaseKind(String url) {
        this.url = url;
    }

    /** Tells whether it is MySQL or MariaDB. */
    public boolean isInnoDb() {
        return this != POSTGRESQL && this != H2;
    }

    /** Creates an empty database on the shared server. */
    public TestDatabase create() {
        return createOn(Servers.database(this));
    }

    /** Creates an empty database on that server. On PostgreSQL it is a schema. */
    public TestDatabase createOn(SqlAccess server) {
        String name = "t" + UUID.randomUUID().toString().replace("-", "").substring(0, 12);
        if (this != H2) {
            var admin = new DriverManagerDataSource(url(server.address(), ""), server.user(), server.password());
            new JdbcTemplate(admin).execute("CREATE SCHEMA " + name);
        }
        return new TestDatabase(this, server, name);
    }

    String url(InetSocketAddress address, String name) {
        return url.formatted(address.getHostString() + ":" + address.getPort(), name);
    }
}
