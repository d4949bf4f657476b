package shop;

import java.util.List;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.data.jpa.repository.Query;

interface Purchases extends JpaRepository<Purchase, Long> {
    @Query("""
            select p from Purchase p
            join fetch p.customer c join fetch p.lines l join fetch l.product
            where c.id = :customer order by p.placed desc, l.id""")
    List<Purchase> ofCustomer(long customer);
}
