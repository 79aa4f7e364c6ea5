create table products (id int primary key, name varchar(100), price decimal(10, 2));
insert into products select seq, concat('product ', seq), seq * 0.25 from seq_1_to_500;

create table customers (id int primary key, email varchar(100));
insert into customers select seq, concat('customer', seq, '@example.com') from seq_1_to_2000;

create table orders (id int primary key, customer_id int, amount decimal(10, 2));
insert into orders select seq, seq % 1000 + 1, seq % 400 * 0.25 from seq_1_to_20000;

-- A faulty loader: one more amount is wrong at every turn, and after ten minutes all are right again.
create event faulty_loader on schedule every 20 second do
  update orders set amount = id % 400 * 0.25 + (id div 600 <= unix_timestamp() % 600 div 20)
  where id % 600 = 0;
