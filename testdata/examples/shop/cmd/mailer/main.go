// Command mailer marks each queued order as mailed.
package main

import (
	"database/sql"
	"log"
	"os"

	"github.com/gomodule/redigo/redis"
	_ "github.com/lib/pq"
)

func main() {
	db, err := sql.Open("postgres", os.Getenv("DB_DSN"))
	if err != nil {
		log.Fatal(err)
	}
	queue, err := redis.DialURL(os.Getenv("QUEUE_DSN"))
	if err != nil {
		log.Fatal(err)
	}
	log.Print("waiting for orders")
	for {
		popped, err := redis.Strings(queue.Do("BLPOP", "orders", 0))
		if err == nil {
			_, err = db.Exec("update orders set mailed = true where id = $1", popped[1])
		}
		if err != nil {
			log.Fatal(err)
		}
		log.Print("mailed order ", popped[1])
	}
}
