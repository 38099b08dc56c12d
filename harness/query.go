package harness

import (
	"bytes"
	"context"
	"encoding/gob"
	"net/http"
)

// A query is a request on the control socket that only this package makes. Its question and its answer are gob, which
// unlike JSON keeps every byte of a path or a variable.

func serveQuery[Question, Answer any](answer func(Question) Answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var question Question
		if err := gob.NewDecoder(r.Body).Decode(&question); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = gob.NewEncoder(w).Encode(answer(question)) // the client reports an answer that it cannot read
	}
}

func query[Answer any](ctx context.Context, socket, path string, question any) (answer Answer, err error) {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(question); err != nil {
		return answer, err
	}
	response, err := send(ctx, socket, "POST", path, &body)
	if err == nil {
		defer response.Body.Close()
		err = gob.NewDecoder(response.Body).Decode(&answer)
	}
	return answer, controlError(ctx, err)
}
