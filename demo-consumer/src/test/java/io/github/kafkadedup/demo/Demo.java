package io.github.kafkadedup.demo;

import java.util.ArrayList;
import java.util.List;

/** What {@code ./run-demo} starts: the same troubles for the service with and without its annotations. */
final class Demo {
    private Demo() {}

    public static void main(String[] args) throws Exception {
        boolean keep = List.of(args).equals(List.of("--keep"));
        if (args.length > 0 && !keep) {
            System.err.println("Usage: ./run-demo [--keep]");
            System.exit(2);
        }
        int exit = 1;
        try {
            exit = keep ? keep() : compare();
        } catch (Exception | AssertionError e) {
            System.err.println("The demo failed: " + e);
        } finally {
            // The shutdown hooks stop every server.
            System.exit(exit);
        }
    }

    private static int compare() throws Exception {
        List<DemoRun.Tally> tallies = new ArrayList<>();
        for (boolean guarded : new boolean[] {false, true}) {
            try (DemoRun run = new DemoRun(guarded)) {
                run.makeTrouble();
                if (guarded) {
                    run.settle();
                }
                tallies.addAll(run.count());
                if (guarded) {
                    run.followOneOrder();
                }
            }
        }
        String row = "%-28s %7s %9s %9s %5s%n";
        System.out.printf("%n" + row, "", "wanted", "happened", "repeated", "lost");
        tallies.forEach(t -> System.out.printf(row, t.name(), t.wanted(), t.happened(), t.repeated(), t.lost()));
        boolean kept =
                tallies.stream().filter(DemoRun.Tally::guarded).allMatch(t -> t.repeated() == 0 && t.lost() == 0);
        System.out.println(
                kept
                        ? "\nWith @Deduplicated nothing was repeated or lost, and the books balance."
                        : "\nTHE PROTECTED RUN REPEATED OR LOST SOMETHING.");
        return kept ? 0 : 1;
    }

    private static int keep() throws Exception {
        try (DemoRun run = new DemoRun(true)) {
            run.makeTrouble();
            System.out.println(run.invitation());
            Thread.currentThread().join();
        }
        return 0;
    }
}
