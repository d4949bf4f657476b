package shop;

import jakarta.persistence.EntityManager;
import java.math.BigDecimal;
import java.time.Instant;
import java.util.List;
import org.springframework.http.HttpStatus;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

/** Lists a customer's orders, and places new ones. */
@RestController
@RequestMapping("/customers/{customer}/orders")
public class Orders {
    public record Wanted(long product, int quantity) {}

    public record Item(String product, int quantity, BigDecimal amount) {}

    public record Order(long id, String customer, Instant placed, List<Item> items, BigDecimal total) {}

    private final Purchases purchases;
    private final EntityManager entities;

    Orders(Purchases purchases, EntityManager entities) {
        this.purchases = purchases;
        this.entities = entities;
    }

    @GetMapping
    @Transactional(readOnly = true)
    public List<Order> list(@PathVariable long customer) {
        return purchases.ofCustomer(customer).stream().map(Orders::describe).toList();
    }

    @PostMapping
    @ResponseStatus(HttpStatus.CREATED)
    @Transactional
    public Order place(@PathVariable long customer, @RequestBody List<Wanted> basket) {
        Purchase purchase = new Purchase();
        purchase.customer = find(Customer.class, customer);
        purchase.placed = Instant.now();
        for (Wanted wanted : basket) {
            Line line = new Line();
            line.purchase = purchase;
            line.product = find(Product.class, wanted.product());
            line.quantity = wanted.quantity();
            line.product.stock -= line.quantity;
            purchase.lines.add(line);
        }
        return describe(purchases.save(purchase));
    }

    private <T> T find(Class<T> type, long id) {
        T found = entities.find(type, id);
        if (found == null) {
            throw new ResponseStatusException(HttpStatus.NOT_FOUND);
        }
        return found;
    }

    private static Order describe(Purchase purchase) {
        List<Item> items = purchase.lines.stream().map(Orders::describe).toList();
        BigDecimal total = items.stream().map(Item::amount).reduce(BigDecimal.ZERO, BigDecimal::add);
        return new Order(purchase.id, purchase.customer.name, purchase.placed, items, total);
    }

    private static Item describe(Line line) {
        BigDecimal amount = line.product.price.multiply(BigDecimal.valueOf(line.quantity));
        return new Item(line.product.name, line.quantity, amount);
    }
}
