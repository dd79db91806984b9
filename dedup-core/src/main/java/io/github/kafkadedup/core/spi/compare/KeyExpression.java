package io.github.kafkadedup.core.spi.compare;

import io.github.kafkadedup.core.spi.content.BinaryPayloads;
import io.github.kafkadedup.core.spi.content.Content;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.expression.ParseException;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.Assign;
import org.springframework.expression.spel.ast.BeanReference;
import org.springframework.expression.spel.ast.CompoundExpression;
import org.springframework.expression.spel.ast.ConstructorReference;
import org.springframework.expression.spel.ast.FunctionReference;
import org.springframework.expression.spel.ast.Indexer;
import org.springframework.expression.spel.ast.MethodReference;
import org.springframework.expression.spel.ast.OpDec;
import org.springframework.expression.spel.ast.OpInc;
import org.springframework.expression.spel.ast.PropertyOrFieldReference;
import org.springframework.expression.spel.ast.TypeReference;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.util.ClassUtils;
import org.springframework.util.StringUtils;

/** One read-only SpEL expression over a payload, checked when it is made. */
public final class KeyExpression {
    private static final Pattern PATH = Pattern.compile("\\w+(\\??\\.\\w+)*");

    private static final MethodHandle APPLY = apply();

    private final SpelExpression expression;
    private final String text;
    private final Set<String> variables = new HashSet<>();

    /**
     * Parses an expression.
     *
     * @param known the variables and functions that it may use, each with its {@code #}
     * @throws IllegalArgumentException naming what is wrong with it
     */
    public KeyExpression(String source, Collection<String> known) {
        try {
            expression = new SpelExpressionParser().parseRaw(source);
        } catch (ParseException | IllegalArgumentException | IllegalStateException e) {
            throw new IllegalArgumentException("'" + source + "' is not an expression: " + e.getMessage(), e);
        }
        text = expression.toStringAST();
        inspect(expression.getAST(), known, true);
    }

    private void inspect(SpelNode node, Collection<String> known, boolean startsAPath) {
        if (node instanceof Assign
                || node instanceof OpInc
                || node instanceof OpDec
                || node instanceof TypeReference
                || node instanceof ConstructorReference
                || node instanceof BeanReference) {
            throw new IllegalArgumentException(
                    "'" + text + "' may only read the payload: no assignments, types, constructors or beans");
        }
        if (node instanceof VariableReference || node instanceof FunctionReference) {
            String name = node.toStringAST().split("\\(", 2)[0];
            if (!known.contains(name) && !name.equals("#this") && !name.equals("#root")) {
                throw new IllegalArgumentException("'" + text + "' uses " + name + ", but only knows " + known);
            }
            variables.add(name);
        }
        if (startsAPath
                && (node instanceof PropertyOrFieldReference
                        || node instanceof MethodReference
                        || node instanceof Indexer)) {
            variables.add("#root");
        }
        for (int i = 0; i < node.getChildCount(); i++) {
            inspect(node.getChild(i), known, i == 0 || !(node instanceof CompoundExpression));
        }
    }

    /** Refuses a path that starts with a property which the payload's class cannot have: it would park everything. */
    public void checkAgainst(Class<?> payloadType) {
        String name = path().map(path -> path.split("\\.", 2)[0]).orElse(null);
        boolean open = Modifier.isAbstract(payloadType.getModifiers())
                || payloadType.getName().startsWith("java.")
                || Map.class.isAssignableFrom(payloadType)
                || Content.isJsonNode(payloadType)
                || BinaryPayloads.isBinary(payloadType);
        if (name == null || open) {
            return;
        }
        String capital = StringUtils.capitalize(name);
        boolean readable = Stream.of(name, "get" + capital, "is" + capital)
                        .anyMatch(getter -> ClassUtils.hasMethod(payloadType, getter))
                || Arrays.stream(payloadType.getFields())
                        .anyMatch(field -> field.getName().equals(name));
        if (!readable) {
            throw new IllegalArgumentException("'" + text + "' cannot be read from " + payloadType.getSimpleName()
                    + ", which has no public property '" + name + "'");
        }
    }

    /** Returns the dotted path of the payload field that this expression names, if that is all it does. */
    public Optional<String> path() {
        return PATH.matcher(text).matches() ? Optional.of(text.replace("?", "")) : Optional.empty();
    }

    /** Returns a business key's parts with the tenant as the first, once. So a key that began with the tenant stays as it was. */
    public static List<KeyExpression> behindTenant(@Nullable KeyExpression tenant, List<KeyExpression> parts) {
        return tenant == null || parts.isEmpty() || tenant.isSameAs(parts.get(0))
                ? parts
                : Stream.concat(Stream.of(tenant), parts.stream()).toList();
    }

    public boolean isSameAs(@Nullable KeyExpression other) {
        return other != null && text.equals(other.text);
    }

    /** Returns the value of a variable that expressions call with one piece of text, as in {@code #header('name')}. */
    public static Object function(Function<String, @Nullable Object> body) {
        return APPLY.bindTo(body);
    }

    private static MethodHandle apply() {
        try {
            return MethodHandles.publicLookup().findVirtual(Function.class, "apply", MethodType.genericMethodType(1));
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("Every Function has apply", e);
        }
    }

    /** Tells whether the expression starts from these variables alone, and never from the payload. */
    public boolean readsOnly(Set<String> allowed) {
        return allowed.containsAll(variables);
    }

    public boolean uses(String variable) {
        return variables.contains(variable);
    }

    /** Returns the value, or null where the payload does not have it. */
    public @Nullable Object evaluate(Content content, Function<String, @Nullable Object> variables) {
        Object value = evaluateOnce(content, variables);
        return value == null && content.hasByteOrderMark()
                ? evaluateOnce(content.withoutByteOrderMark(), variables)
                : value;
    }

    private @Nullable Object evaluateOnce(Content content, Function<String, @Nullable Object> variables) {
        try {
            Object value = expression.getValue(new PayloadContext(content, variables));
            return value instanceof Optional<?> optional ? optional.orElse(null) : value;
        } catch (RuntimeException absent) {
            return null;
        }
    }

    /** Returns the expression in one spelling, whatever its white space was. */
    @Override
    public String toString() {
        return text;
    }
}
