package io.github.kafkadedup.kafka.internal.spring.listening;

import io.github.kafkadedup.core.Delivery;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.List;
import java.util.RandomAccess;

/**
 * A batch that hands out no more records once its lease has run out. An interrupt alone would not stop a loop of calls
 * on plain sockets.
 */
final class ClaimedList<T> extends AbstractList<T> implements RandomAccess {
    private final List<T> elements;
    private final Delivery delivery = Delivery.batch().get(0);

    ClaimedList(List<T> elements) {
        this.elements = new ArrayList<>(elements);
    }

    @Override
    public T get(int index) {
        delivery.requireClaim();
        return elements.get(index);
    }

    @Override
    public int size() {
        return elements.size();
    }

    @Override
    public T set(int index, T element) {
        return elements.set(index, element);
    }

    @Override
    public void add(int index, T element) {
        elements.add(index, element);
    }

    @Override
    public T remove(int index) {
        return elements.remove(index);
    }
}
