package io.github.kafkadedup.kafka.internal.spring.container;

import java.util.AbstractSet;
import java.util.Iterator;
import java.util.Set;
import org.apache.kafka.common.TopicPartition;

/**
 * Takes the place of a container's set of paused partitions. Spring has one switch for a partition, so the end of the library's
 * pause would also end one that the application has asked for meanwhile. This keeps the two apart, and the container sees both.
 */
final class PauseRequests extends AbstractSet<TopicPartition> {
    final Set<TopicPartition> ofApplication;
    private final Set<TopicPartition> ofLibrary;

    PauseRequests(Set<TopicPartition> ofApplication, Set<TopicPartition> ofLibrary) {
        this.ofApplication = ofApplication;
        this.ofLibrary = ofLibrary;
    }

    @Override
    public boolean contains(Object partition) {
        return ofApplication.contains(partition) || ofLibrary.contains(partition);
    }

    @Override
    public boolean add(TopicPartition partition) {
        return ofApplication.add(partition);
    }

    @Override
    public boolean remove(Object partition) {
        return ofApplication.remove(partition);
    }

    @Override
    public Iterator<TopicPartition> iterator() {
        return ofApplication.iterator();
    }

    @Override
    public int size() {
        return ofApplication.size();
    }
}
