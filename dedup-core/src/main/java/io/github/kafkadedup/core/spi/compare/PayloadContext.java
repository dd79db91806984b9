package io.github.kafkadedup.core.spi.compare;

import io.github.kafkadedup.core.spi.content.BinaryPayloads;
import io.github.kafkadedup.core.spi.content.Content;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.expression.AccessException;
import org.springframework.expression.BeanResolver;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.MethodResolver;
import org.springframework.expression.OperatorOverloader;
import org.springframework.expression.PropertyAccessor;
import org.springframework.expression.TypeComparator;
import org.springframework.expression.TypeConverter;
import org.springframework.expression.TypeLocator;
import org.springframework.expression.TypedValue;
import org.springframework.expression.spel.support.DataBindingPropertyAccessor;
import org.springframework.expression.spel.support.SimpleEvaluationContext;

/** What an expression sees: the payload, and variables that are worked out only when it asks for them. */
final class PayloadContext implements EvaluationContext {
    private static final EvaluationContext SHARED = SimpleEvaluationContext.forPropertyAccessors(
                    new Fields(), DataBindingPropertyAccessor.forReadOnlyAccess())
            .withInstanceMethods()
            .build();

    private final Content content;
    private final Function<String, @Nullable Object> variables;

    PayloadContext(Content content, Function<String, @Nullable Object> variables) {
        this.content = content;
        this.variables = variables;
    }

    @Override
    public TypedValue getRootObject() {
        return new TypedValue(content.root());
    }

    @Override
    public @Nullable Object lookupVariable(String name) {
        return variables.apply(name);
    }

    @Override
    public void setVariable(String name, @Nullable Object value) {
        throw new UnsupportedOperationException("Key expressions are read-only");
    }

    @Override
    public List<PropertyAccessor> getPropertyAccessors() {
        return SHARED.getPropertyAccessors();
    }

    @Override
    public List<MethodResolver> getMethodResolvers() {
        return SHARED.getMethodResolvers();
    }

    @Override
    public @Nullable BeanResolver getBeanResolver() {
        return null;
    }

    @Override
    public TypeLocator getTypeLocator() {
        return SHARED.getTypeLocator();
    }

    @Override
    public TypeConverter getTypeConverter() {
        return SHARED.getTypeConverter();
    }

    @Override
    public TypeComparator getTypeComparator() {
        return SHARED.getTypeComparator();
    }

    @Override
    public OperatorOverloader getOperatorOverloader() {
        return SHARED.getOperatorOverloader();
    }

    /** Reads maps, Avro records and dynamic messages by name, so that a field called {@code size} is that field. */
    private static final class Fields implements PropertyAccessor {
        @Override
        public Class<?> @Nullable [] getSpecificTargetClasses() {
            return null;
        }

        @Override
        public boolean canRead(EvaluationContext context, @Nullable Object target, String name) {
            return target instanceof Map || BinaryPayloads.readsByName(target, name);
        }

        @Override
        public TypedValue read(EvaluationContext context, @Nullable Object target, String name) throws AccessException {
            if (target == null || !canRead(context, target, name)) {
                throw new AccessException("Not a value with named fields");
            }
            return new TypedValue(target instanceof Map<?, ?> map ? map.get(name) : BinaryPayloads.field(target, name));
        }

        @Override
        public boolean canWrite(EvaluationContext context, @Nullable Object target, String name) {
            return false;
        }

        @Override
        public void write(EvaluationContext context, @Nullable Object target, String name, @Nullable Object value) {
            throw new UnsupportedOperationException("Key expressions are read-only");
        }
    }
}
