// This server logs each event, and skips those that it has logged in the last 7 days.
package main

import (
	"cmp"
	"context"
	"log"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/kurier/kurier/web/receiver"
)

func main() {
	server := http.Server{
		Addr:        "127.0.0.1:" + cmp.Or(os.Getenv("PORT"), "3000"),
		ReadTimeout: 10 * time.Second,
		Handler: &receiver.Light{
			Verifier: receiver.Verifier{Secrets: []string{os.Getenv("WEBHOOK_SECRET")}},
			Handle: func(ctx context.Context, event receiver.Event) error {
				slog.InfoContext(ctx, "received", "id", event.ID, "type", event.Type)
				return nil
			},
		},
	}
	log.Fatal(server.ListenAndServe())
}
