/** What an operator asks for and gets, beyond cases and keys. */
@NullMarked
package io.github.kafkadedup.core.operator;

import org.jspecify.annotations.NullMarked;
