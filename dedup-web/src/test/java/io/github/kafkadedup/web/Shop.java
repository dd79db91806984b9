package io.github.kafkadedup.web;

import static io.github.kafkadedup.core.Effects.EXTERNAL;
import static io.github.kafkadedup.core.Effects.STEPS;
import static io.github.kafkadedup.core.Effects.TRANSACTIONAL;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.github.kafkadedup.core.Step;
import io.github.kafkadedup.core.Verdict;
import jakarta.servlet.http.Cookie;
import jakarta.servlet.http.HttpServletResponse;
import java.net.ConnectException;
import java.net.URI;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Assertions;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.security.access.prepost.PreAuthorize;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.method.configuration.EnableMethodSecurity;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.validation.annotation.Validated;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.multipart.MultipartFile;
import org.springframework.web.servlet.ModelAndView;

/** The application under test. What a handler does after booking is up to the test. */
@SpringBootConfiguration
@EnableAutoConfiguration
@EnableMethodSecurity
@Import(Shop.Orders.class)
class Shop {
    static final Map<String, Callable<?>> STEPS = new ConcurrentHashMap<>();
    static final Map<String, AtomicInteger> CALLS = new ConcurrentHashMap<>();
    static final Set<String> BANNED = ConcurrentHashMap.newKeySet();

    /** Runs as a process of its own, which stops for good between a commit and its response. */
    public static void main(String[] args) {
        STEPS.put("killed", () -> {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCommit() {
                    System.out.println("committed");
                    Assertions.assertDoesNotThrow(() -> Thread.currentThread().join());
                }
            });
            return null;
        });
        SpringApplication.run(Shop.class, args);
    }

    @Bean
    SecurityFilterChain security(HttpSecurity http) {
        return http.csrf(csrf -> csrf.disable())
                .httpBasic(Customizer.withDefaults())
                .authorizeHttpRequests(requests -> requests.requestMatchers("/orders/**", "/idempotency/**")
                        .authenticated()
                        .anyRequest()
                        .permitAll())
                .build();
    }

    @Bean
    UserDetailsService users() {
        return name -> User.withUsername(name)
                .password("{noop}secret")
                .authorities(BANNED.contains(name) ? "none" : "order")
                .build();
    }

    public record Purchase(
            @jakarta.validation.constraints.NotBlank String item, Integer count, String sentAt) {}

    @RestController
    @Validated
    static class Orders {
        @Autowired
        JdbcTemplate jdbc;

        private String book(String item) throws Exception {
            String id = UUID.randomUUID().toString();
            CALLS.computeIfAbsent(item, unused -> new AtomicInteger()).incrementAndGet();
            jdbc.update("INSERT INTO orders (item, id) VALUES (?, ?)", item, id);
            STEPS.getOrDefault(item, () -> null).call();
            return id;
        }

        @RequestMapping({"/orders", "/orders/other"})
        @PreAuthorize("hasAuthority('order')")
        @Transactional
        @Idempotent(scope = "order", effects = TRANSACTIONAL, ignore = "sentAt")
        public ResponseEntity<?> order(
                @jakarta.validation.Valid @RequestBody Purchase purchase, HttpServletResponse response)
                throws Exception {
            response.addCookie(new Cookie("basket", "emptied"));
            String id = book(purchase.item());
            return ResponseEntity.created(URI.create("/orders/" + id))
                    .body(Map.of("id", id, "padding", "é".repeat(requireNonNullElse(purchase.count(), 1))));
        }

        @PostMapping("/form")
        @Idempotent(scope = "form", effects = TRANSACTIONAL, caller = "#header('Tenant')")
        public void form(@RequestParam String item, HttpServletResponse response) throws Exception {
            response.sendRedirect("/thanks/" + book(item));
        }

        @PostMapping("/upload")
        @ResponseStatus(HttpStatus.ACCEPTED)
        @Idempotent(scope = "upload", effects = TRANSACTIONAL)
        public int upload(@RequestParam MultipartFile file) throws Exception {
            return book(new String(file.getBytes(), UTF_8)).hashCode();
        }

        @PostMapping("/charges")
        @Transactional
        @Idempotent(scope = "charge", effects = EXTERNAL, retryOn = ConnectException.class, reconciler = "ask")
        public ResponseEntity<String> charge(
                @RequestParam String item, @RequestParam @jakarta.validation.constraints.Positive int cents)
                throws Exception {
            return ResponseEntity.status(201).body(book(item));
        }

        Verdict ask(String item, int cents) throws Exception {
            return (Verdict)
                    STEPS.getOrDefault("ask " + item, Verdict::cannotTell).call();
        }

        @PostMapping("/checkout")
        @Idempotent(scope = "checkout", effects = io.github.kafkadedup.core.Effects.STEPS)
        public String checkout(@RequestParam String item) throws Exception {
            String receipt = Step.named("charge")
                    .reconcile(key -> ask(item, 1))
                    .call(
                            String.class,
                            key -> String.valueOf(STEPS.get("charge " + item).call()));
            book(item);
            return receipt;
        }

        @PostMapping("/callbacks/{provider}")
        @Idempotent(
                scope = "callback",
                effects = TRANSACTIONAL,
                businessKey = {"provider", "serial"},
                ignore = "signature")
        public String callback(@RequestParam String item) throws Exception {
            return "ok " + book(item);
        }

        @PostMapping("/page")
        @SubmitLock(window = "1h", resource = "item")
        public ModelAndView page(@RequestParam String item) {
            return new ModelAndView("redirect:/done");
        }

        @PostMapping("/orders/{item}/remind")
        @SubmitLock(window = "${window:1h}")
        public String remind(@PathVariable String item) throws Exception {
            return book(item);
        }
    }
}
