package io.github.kafkadedup.core.key;

/** Where a key came from. Keys from different sources never meet. */
public enum KeySource {
    BUSINESS_KEY("business-key"),
    MESSAGE_ID("message-id"),
    POSITION("position"),
    /** The record has no usable key. Its position names it until somebody decides. */
    NONE("position");

    private final String tag;

    KeySource(String tag) {
        this.tag = tag;
    }

    String tag() {
        return tag;
    }
}
