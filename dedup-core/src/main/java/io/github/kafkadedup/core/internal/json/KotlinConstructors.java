package io.github.kafkadedup.core.internal.json;

import com.fasterxml.jackson.annotation.JsonCreator;
import java.lang.reflect.Constructor;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.core.DefaultParameterNameDiscoverer;
import org.springframework.core.KotlinDetector;
import tools.jackson.databind.cfg.MapperConfig;
import tools.jackson.databind.introspect.Annotated;
import tools.jackson.databind.introspect.AnnotatedConstructor;
import tools.jackson.databind.introspect.AnnotatedMember;
import tools.jackson.databind.introspect.AnnotatedParameter;
import tools.jackson.databind.introspect.NopAnnotationIntrospector;

/**
 * Has a Kotlin class read through its primary constructor. Jackson's own module would do that too, but Boot 3.5 has none for
 * this Jackson, and what is stored must not depend on which modules an application has.
 */
final class KotlinConstructors extends NopAnnotationIntrospector {
    @Override
    public JsonCreator.@Nullable Mode findCreatorAnnotation(MapperConfig<?> config, Annotated candidate) {
        return candidate instanceof AnnotatedConstructor constructor && isPrimary(constructor.getAnnotated())
                ? JsonCreator.Mode.PROPERTIES
                : null;
    }

    @Override
    public @Nullable String findImplicitPropertyName(MapperConfig<?> config, AnnotatedMember member) {
        if (member instanceof AnnotatedParameter parameter
                && parameter.getMember() instanceof Constructor<?> constructor
                && isPrimary(constructor)) {
            String[] names = new DefaultParameterNameDiscoverer().getParameterNames(constructor);
            return names == null ? null : names[parameter.getIndex()];
        }
        return null;
    }

    private static boolean isPrimary(Constructor<?> constructor) {
        Class<?> type = constructor.getDeclaringClass();
        return KotlinDetector.isKotlinType(type)
                && !type.isEnum()
                && constructor.getParameterCount() > 0
                && Stream.of(type.getDeclaredConstructors(), type.getDeclaredMethods())
                        .flatMap(Stream::of)
                        .noneMatch(own -> own.isAnnotationPresent(JsonCreator.class))
                && constructor.equals(BeanUtils.findPrimaryConstructor(type));
    }
}
