package io.github.kafkadedup.test;

import java.net.InetSocketAddress;

/** Where a database server listens, and an account that may create databases on it. */
public record SqlAccess(InetSocketAddress address, String user, String password) {}
