create table products (id int primary key, name text, price numeric(10, 2));
insert into products select n, 'product ' || n, n * 0.25 from generate_series(1, 500) n;

create table customers (id int primary key, email text);
insert into customers select n, 'customer' || n || '@example.com' from generate_series(1, 2000) n;

create table orders (id int primary key, customer_id int, amount numeric(10, 2));
insert into orders select n, n % 1000 + 1, n % 400 * 0.25 from generate_series(1, 20000) n;

-- What the warehouse never hears of.
delete from customers where id in (1204, 1377, 1980);
update customers set email = 'moved@example.com' where id = 7;
