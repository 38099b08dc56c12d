// Package desk approves requests.
package desk

import (
	"fmt"
	"net/http"
)

// Approve answers /?request=NAME.
func Approve(w http.ResponseWriter, r *http.Request) {
	name := r.FormValue("request")
	if name == "" {
		http.Error(w, "name a request", http.StatusBadRequest)
		return
	}
	fmt.Fprint(w, "approved ", name)
}
