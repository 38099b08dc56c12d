psql -h 127.0.0.1 -p "$DB_PORT" -U app -v ON_ERROR_STOP=1 -f db/schema.sql -f db/seed.sql postgres
