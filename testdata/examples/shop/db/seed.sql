insert into orders (item, mailed) select md5(n::text), true from generate_series(1, 200000) as n;
