// Command clients stores and reads one note with a real client library, for services whose own client program is not
// packaged or takes no DSN. It is a module of its own, which keeps the libraries out of the toolkit's go.mod.
//
//	clients SERVICE DSN [NOTE]
//
// It stores NOTE if one is given, and then prints the stored note, or nothing if there is none.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	_ "github.com/go-sql-driver/mysql"
	"github.com/nats-io/nats.go"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

var clients = map[string]func(dsn, note string) (string, error){
	"mariadb": useMariaDB, "memcached": useMemcached, "mongodb": useMongoDB, "nats": useNATS,
}

func main() {
	if len(os.Args) < 3 || clients[os.Args[1]] == nil {
		log.Fatal("usage: clients mariadb|memcached|mongodb|nats DSN [NOTE]")
	}
	stored, err := clients[os.Args[1]](os.Args[2], strings.Join(os.Args[3:], " "))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(stored)
}

func useMariaDB(dsn, note string) (stored string, err error) {
	db, err := sql.Open("mysql", dsn)
	if err == nil {
		_, err = db.Exec("create table if not exists notes (body text)")
	}
	if err == nil && note != "" {
		_, err = db.Exec("insert into notes values (?)", note)
	}
	if err == nil {
		err = db.QueryRow("select coalesce(max(body), '') from notes").Scan(&stored)
	}
	return stored, err
}

func useMemcached(dsn, note string) (string, error) {
	client := memcache.New(dsn)
	client.Timeout = time.Minute
	if note != "" {
		if err := client.Set(&memcache.Item{Key: "note", Value: []byte(note)}); err != nil {
			return "", err
		}
	}
	item, err := client.Get("note")
	if errors.Is(err, memcache.ErrCacheMiss) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return string(item.Value), nil
}

// useMongoDB does its work in a transaction.
func useMongoDB(dsn, note string) (string, error) {
	client, err := mongo.Connect(options.Client().ApplyURI(dsn))
	if err != nil {
		return "", err
	}
	session, err := client.StartSession()
	if err != nil {
		return "", err
	}
	var stored struct{ Body string }
	notes := client.Database("test").Collection("notes")
	_, err = session.WithTransaction(context.Background(), func(ctx context.Context) (any, error) {
		if note != "" {
			if _, err := notes.InsertOne(ctx, bson.M{"body": note}); err != nil {
				return nil, err
			}
		}
		return nil, notes.FindOne(ctx, bson.M{}).Decode(&stored)
	})
	if errors.Is(err, mongo.ErrNoDocuments) {
		return "", nil
	}
	return stored.Body, err
}

func useNATS(dsn, note string) (string, error) {
	conn, err := nats.Connect(dsn, nats.Timeout(time.Minute))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	streams, err := conn.JetStream(nats.MaxWait(time.Minute))
	if err != nil {
		return "", err
	}
	store, err := streams.CreateKeyValue(&nats.KeyValueConfig{Bucket: "notes"})
	if err == nil && note != "" {
		_, err = store.PutString("note", note)
	}
	if err != nil {
		return "", err
	}
	entry, err := store.Get("note")
	if errors.Is(err, nats.ErrKeyNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return string(entry.Value()), nil
}
