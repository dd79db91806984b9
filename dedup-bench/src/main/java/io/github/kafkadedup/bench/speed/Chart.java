package io.github.kafkadedup.bench.speed;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.List;
import java.util.Locale;
import java.util.function.ToDoubleFunction;

/** Draws the median rates as two panels of bars, each on a linear scale of its own. */
final class Chart {
    private static final int ROW = 26;
    private static final int LONGEST_BAR = 250;

    private Chart() {}

    static String of(List<Entrant> entrants) {
        StringBuilder svg = new StringBuilder("""
                <svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 930 %d" font-family="sans-serif" font-size="13" fill="#1b2230">
                <rect width="100%%" height="100%%" fill="#fff"/>
                """.formatted(55 + ROW * entrants.size()));
        for (int i = 0; i < entrants.size(); i++) {
            svg.append("<text x=\"260\" y=\"%d\" text-anchor=\"end\">%s</text>\n"
                    .formatted(57 + ROW * i, entrants.get(i).contender.title));
        }
        panel(svg, 272, "New records a second", entrants, entrant -> entrant.fresh.median());
        panel(svg, 602, "Duplicates a second", entrants, entrant -> entrant.copies.median());
        return svg.append("</svg>\n").toString();
    }

    private static void panel(
            StringBuilder svg, int x, String title, List<Entrant> entrants, ToDoubleFunction<Entrant> rate) {
        double most = entrants.stream().mapToDouble(rate).max().orElse(1);
        svg.append("<text x=\"%d\" y=\"26\" font-weight=\"bold\">%s</text>\n".formatted(x, title));
        for (int i = 0; i < entrants.size(); i++) {
            double value = rate.applyAsDouble(entrants.get(i));
            int width = (int) Math.max(1, LONGEST_BAR * value / most);
            svg.append(String.format(
                    Locale.ROOT,
                    "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"18\" rx=\"2\" fill=\"%s\"/><text x=\"%d\" y=\"%d\">%,d</text>\n",
                    x,
                    43 + ROW * i,
                    width,
                    entrants.get(i).contender.isOurs() ? "#2f5bd7" : "#a3adc2",
                    x + width + 6,
                    57 + ROW * i,
                    new BigDecimal(value, new MathContext(3)).longValue()));
        }
    }
}
