// Command api takes orders, and queues each for the mailer.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/gomodule/redigo/redis"
	_ "github.com/lib/pq"
)

type shop struct {
	db    *sql.DB
	queue *redis.Pool
}

func main() {
	db, err := sql.Open("postgres", os.Getenv("DB_DSN"))
	if err != nil {
		log.Fatal(err)
	}
	s := shop{db, &redis.Pool{Dial: func() (redis.Conn, error) { return redis.DialURL(os.Getenv("QUEUE_DSN")) }}}
	http.Handle("GET /healthz", handler(func(http.ResponseWriter, *http.Request) error { return db.Ping() }))
	http.Handle("GET /orders", handler(s.count))
	http.Handle("POST /orders", handler(s.order))

	// Go writes the coverage when main returns, which it would not do if TERM ended the process.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	server := &http.Server{Addr: "127.0.0.1:" + os.Getenv("PORT")}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		log.Fatal(err)
	}
}

func handler(work func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", os.Getenv("CORS_ORIGIN"))
		if err := work(w, r); err != nil {
			log.Print(err)
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

func (s shop) count(w http.ResponseWriter, r *http.Request) error {
	var all, mailed int
	row := s.db.QueryRowContext(r.Context(), "select count(*), count(*) filter (where mailed) from orders")
	if err := row.Scan(&all, &mailed); err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(map[string]int{"orders": all, "mailed": mailed})
}

func (s shop) order(_ http.ResponseWriter, r *http.Request) error {
	var id int
	row := s.db.QueryRowContext(r.Context(), "insert into orders (item) values ($1) returning id", r.FormValue("item"))
	if err := row.Scan(&id); err != nil {
		return err
	}
	queue := s.queue.Get()
	_, err := queue.Do("RPUSH", "orders", id)
	return errors.Join(err, queue.Close())
}
