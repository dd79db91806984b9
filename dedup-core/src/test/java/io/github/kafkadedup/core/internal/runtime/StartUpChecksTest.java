package io.github.kafkadedup.core.internal.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class StartUpChecksTest {
    @Test
    void aLaterJacksonIsToldTheAnnotationsThatItNeeds() {
        assertThat(StartUpChecks.wrongJackson(new tools.jackson.core.Version(3, 2, 0, null, "", ""), "2.21"))
                .contains("jackson-annotations 2.22 or later, but has jackson-annotations 2.21")
                .doesNotContain("Spring Boot");
    }
}
