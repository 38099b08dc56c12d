package main

import (
	"encoding/json"
	"errors"
	"log"
	"net/http"

	"github.com/scratchkit/scratchkit/platform/homes"
)

func routes(o options, paths homes.Paths, backups *store) http.Handler {
	mux := http.NewServeMux()
	api := func(pattern string, status int, handle func(*http.Request) (any, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, err := handle(r)
			reply(w, r, status, body, err)
		})
	}

	mux.Handle("GET /api/paths", paths)
	api("GET /healthz", http.StatusOK, func(*http.Request) (any, error) {
		return map[string]string{"status": "ok"}, nil
	})
	api("GET /api/info", http.StatusOK, func(*http.Request) (any, error) {
		return map[string]any{"product": o.product, "scheduleSeconds": o.schedule.Seconds()}, nil
	})
	api("GET /api/files", http.StatusOK, func(*http.Request) (any, error) {
		return backups.files(models{dir: paths["models"]})
	})
	api("GET /api/backups", http.StatusOK, func(*http.Request) (any, error) {
		return backups.list()
	})
	api("POST /api/backups", http.StatusCreated, func(*http.Request) (any, error) {
		return backups.create(manual)
	})
	api("POST /api/backups/{id}/restore", http.StatusOK, func(r *http.Request) (any, error) {
		return backups.restore(r.PathValue("id"))
	})
	if o.dist != "" {
		mux.Handle("GET /", http.FileServer(http.Dir(o.dist)))
	}
	// Otherwise any web page that the user has open could ask for a restore.
	return http.NewCrossOriginProtection().Handler(mux)
}

func reply(w http.ResponseWriter, r *http.Request, status int, body any, err error) {
	if err != nil {
		log.Printf("%s %q: %v", r.Method, r.URL.Path, err)
		body = map[string]string{"error": err.Error()}
		switch {
		case errors.Is(err, errNoBackup):
			status = http.StatusNotFound
		case errors.Is(err, errDamaged):
			status = http.StatusUnprocessableEntity
		default:
			status = http.StatusInternalServerError
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
