// This server accepts only webhooks that are signed with WEBHOOK_SECRET.
// In your module, first run: go get github.com/kurier/kurier/web/receiver
package main

import (
	"cmp"
	"log"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/kurier/kurier/web/receiver"
)

func main() {
	verifier := receiver.Verifier{
		Secrets: []string{os.Getenv("WEBHOOK_SECRET")},
		Header:  "X-Certivant-Signature-V2",
	}
	http.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		event, err := verifier.Read(r)
		if err != nil {
			http.Error(w, err.Error(), receiver.Status(err))
			return
		}
		// Store the event before you answer, and skip an ID that you already have.
		slog.Info("received", "id", event.ID, "type", event.Type)
		w.WriteHeader(http.StatusNoContent)
	})
	server := http.Server{
		Addr:        "127.0.0.1:" + cmp.Or(os.Getenv("PORT"), "3000"),
		ReadTimeout: 10 * time.Second,
	}
	log.Fatal(server.ListenAndServe())
}
