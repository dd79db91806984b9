package io.github.kafkadedup.demo;

/** The gateway's answer. A declined card is one too: as an exception it would leave its step in doubt. */
record Receipt(String number, boolean declined) {
    static final Receipt DECLINED = new Receipt("", true);
}
