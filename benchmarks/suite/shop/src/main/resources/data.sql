INSERT INTO customer(id, name, city)
SELECT X, 'Customer ' || X, 'City ' || MOD(X, 60) FROM SYSTEM_RANGE(1, 1000);

INSERT INTO product(id, name, price, stock)
SELECT X, 'Product ' || X, (MOD(X * 37, 9000) + 99) / 100.0, 1000000 FROM SYSTEM_RANGE(1, 500);

INSERT INTO purchase(customer_id, placed)
SELECT MOD(X, 1000) + 1, DATEADD(MINUTE, X, TIMESTAMP WITH TIME ZONE '2024-01-01 00:00:00Z')
FROM SYSTEM_RANGE(1, 8000);

INSERT INTO line(purchase_id, product_id, quantity)
SELECT MOD(X, 8000) + 1, MOD(X * 7919 + X / 8000, 500) + 1, MOD(X, 5) + 1 FROM SYSTEM_RANGE(1, 24000);
