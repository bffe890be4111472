-- A small shop. Every value follows from the row number.
PRAGMA journal_mode = WAL;
BEGIN;

CREATE TEMP TABLE numbers AS
WITH RECURSIVE series(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM series WHERE n < 150000)
SELECT n, n * 2654435761 % 1000003 AS mix FROM series;

CREATE TABLE customers (id INTEGER PRIMARY KEY, company TEXT, city TEXT, iban TEXT, active BOOLEAN, since DATE);
INSERT INTO customers
SELECT n, 'Customer ' || n, '["Lyon", "Köln", "Malmö", "Porto", "Kraków", "大阪"]' ->> (mix % 6),
       printf('XX00%016d', mix), mix % 10 > 0, date('2018-01-01', (mix % 2500) || ' days')
FROM numbers WHERE n <= 5000;

CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, price DECIMAL(10, 2), weight_kg REAL);
INSERT INTO products
SELECT n, ('["Bolt", "Hinge", "Bracket", "Washer", "Spring"]' ->> (mix % 5)) || ' M' || (n % 24 + 3), (mix % 20000 + 50) / 100.0, mix % 5000 / 1000.0
FROM numbers WHERE n <= 500;

CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, status TEXT, placed_at DATETIME, shipped_on DATE);
INSERT INTO orders
SELECT n, mix % 5000 + 1, iif(mix % 7 = 0, 'open', 'shipped'), datetime('2026-01-01', (n * 600 + mix % 600) || ' seconds'),
       iif(mix % 7 = 0, NULL, date('2026-01-03', (n * 600) || ' seconds'))
FROM numbers WHERE n <= 50000;

CREATE TABLE order_lines (order_id INTEGER, line INTEGER, product_id INTEGER, quantity INTEGER, price DECIMAL(10, 2), PRIMARY KEY (order_id, line));
INSERT INTO order_lines
SELECT (n + 2) / 3, (n - 1) % 3 + 1, id, mix % 12 + 1, price FROM numbers JOIN products ON id = mix % 500 + 1;

COMMIT;
