package io.github.kafkadedup.integrations

import io.github.kafkadedup.core.Effects
import io.github.kafkadedup.core.Step
import io.github.kafkadedup.kafka.Deduplicated
import java.io.IOException
import java.util.concurrent.CopyOnWriteArrayList
import org.springframework.kafka.annotation.KafkaListener

data class Payment(val orderId: String, val cents: Int, val isGift: Boolean = false, val sentAt: String? = null)

data class Receipt(val number: String, val isDeclined: Boolean = false, val lines: List<Line> = emptyList())

data class Line(val cents: Int, val note: String?)

/** The first try fails behind the step, so the second reads the step's result back. */
open class Payments {
    open val effects: MutableList<String> = CopyOnWriteArrayList()

    @KafkaListener(id = "kotlin", topics = ["kotlin"])
    @Deduplicated(scope = "kotlin", effects = Effects.STEPS, businessKey = ["orderId"], ignore = ["sentAt"])
    open fun pay(payment: Payment) {
        val receipt =
            Step.named("charge").call<Receipt, IOException>(Receipt::class.java) {
                effects.add("charged")
                Receipt("r-${payment.orderId}", isDeclined = true, lines = listOf(Line(payment.cents, null)))
            }
        if (effects.size == 1) {
            effects.add("failed")
            throw IOException("the first try")
        }
        effects.add(receipt.toString())
    }
}

open class Suspending {
    @KafkaListener(topics = ["kotlin"])
    @Deduplicated(scope = "suspending", effects = Effects.TRANSACTIONAL)
    open suspend fun on(value: String) = println(value)
}
