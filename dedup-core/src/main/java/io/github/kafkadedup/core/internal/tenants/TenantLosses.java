package io.github.kafkadedup.core.internal.tenants;

import io.github.kafkadedup.core.InboxException;
import io.github.kafkadedup.core.internal.loss.LossWatch;
import io.github.kafkadedup.core.internal.loss.TenantStamps;
import io.github.kafkadedup.core.spi.Losses;
import io.github.kafkadedup.core.spi.content.Position;
import io.github.kafkadedup.core.spi.failure.Failures;
import java.util.Collection;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The losses of all the databases that a scope is open in, as one. */
record TenantLosses(Routes routes, TenantStamps stamps, Postponing postponing) implements Losses {
    private static final Logger LOG = LoggerFactory.getLogger(TenantLosses.class);

    private Stream<LossWatch> all() {
        return routes.all().stream().map(route -> route.engine.losses());
    }

    @Override
    public void noteAssignment() {
        all().forEach(LossWatch::noteAssignment);
        stamps.noteAssignment();
        postponing.noteAssignment();
    }

    @Override
    public @Nullable String stamp(int room) {
        try {
            return stamps.stamp(all().skip(1), room);
        } catch (RuntimeException e) {
            LOG.debug("The next commit tries again: {}", Failures.outline(e));
            return null;
        }
    }

    @Override
    public long writes() {
        return all().mapToLong(LossWatch::writes).sum();
    }

    /** What waits for any other loss is postponed. */
    @Override
    public boolean mustWait(Position position) {
        return postponing.isBehindALoss(position);
    }

    @Override
    public Collection<Stretch> stretches() {
        return routes.all().stream()
                .filter(route -> !route.attention.isAway())
                .flatMap(route -> route.engine.losses().stretches().stream())
                .toList();
    }

    @Override
    public void rewound(Stretch stretch) {
        report(stretch, LossWatch::rewound);
    }

    @Override
    public void reread(Stretch stretch) {
        report(stretch, LossWatch::reread);
    }

    private void report(Stretch stretch, BiConsumer<LossWatch, Stretch> change) {
        for (Route route : routes.all()) {
            try {
                if (route.engine.losses().rules().timeline().inbox() == stretch.inbox()) {
                    change.accept(route.engine.losses(), stretch);
                }
            } catch (InboxException e) {
                route.attention.noteAway(Failures.outline(e));
                throw e;
            }
        }
    }
}
