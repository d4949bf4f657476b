// Prices a shop's orders, and reports them by city.
package orders

data class Customer(val id: Int, val name: String, val city: String)

data class Line(val product: String, val cents: Long, val quantity: Int)

data class Order(val customer: Customer, val lines: List<Line>, val discount: Discount? = null)

sealed interface Discount {
    data class Percent(val share: Int) : Discount

    data class Voucher(val cents: Long) : Discount
}

fun Order.total(): Long {
    val gross = lines.sumOf { it.cents * it.quantity }
    return when (discount) {
        is Discount.Percent -> gross * (100 - discount.share) / 100
        is Discount.Voucher -> (gross - discount.cents).coerceAtLeast(0)
        null -> gross
    }
}

fun report(orders: List<Order>): String =
    orders
        .groupBy { it.customer.city }
        .mapValues { (_, placed) -> placed.sumOf(Order::total) }
        .entries
        .sortedByDescending { it.value }
        .joinToString("\n") { (city, cents) -> "$city: ${cents / 100}" }
