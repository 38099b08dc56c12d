psql -v ON_ERROR_STOP=1 -f db/schema.sql -f db/seed.sql
