-- Fills, indexes, groups and joins a table in memory.
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, item TEXT, amount REAL);
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 200000)
INSERT INTO orders
SELECT n, printf('customer %d', n * 7919 % 20000), printf('item %x', n * 31 % 5000), n % 997 / 7.0
FROM numbers;
CREATE INDEX by_customer ON orders (customer);
SELECT count(*), max(length(items))
FROM (SELECT group_concat(upper(item)) AS items FROM orders GROUP BY customer);
SELECT count(*) FROM orders AS one JOIN orders AS other USING (customer)
WHERE one.id < 20000 AND one.amount < other.amount;
