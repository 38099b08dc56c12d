// Visits is a server that counts visits in a file in its home.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
)

func main() {
	http.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("GET /visit", func(w http.ResponseWriter, _ *http.Request) {
		count, err := visit()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, count)
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}

func visit() (int64, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return 0, err
	}
	file, err := os.OpenFile(filepath.Join(home, ".visits"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if _, err := file.WriteString("."); err != nil {
		return 0, err
	}
	return file.Seek(0, io.SeekCurrent)
}
