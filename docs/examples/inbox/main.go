// This server keeps each request's status in the table kyc_requests.
package main

import (
	"cmp"
	"context"
	"database/sql"
	"log"
	"net/http"
	"os"
	"time"

	_ "github.com/lib/pq"

	"github.com/kurier/kurier/web/receiver"
)

func saveStatus(ctx context.Context, tx *sql.Tx, job receiver.Job) error {
	if job.Status == "" || job.Stale {
		return nil
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO kyc_requests (id, status, version) VALUES ($1, $2, $3)
		ON CONFLICT (id) DO UPDATE SET status = $2, version = $3`,
		job.RequestID, job.Status, job.Sequence)
	return err
}

func main() {
	ctx := context.Background()
	db, err := sql.Open("postgres", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(10)
	inbox, err := receiver.NewInbox(db, receiver.InboxConfig{
		Verifier: receiver.Verifier{Secrets: []string{os.Getenv("WEBHOOK_SECRET")}},
		Handle:   saveStatus,
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := inbox.CreateTables(ctx); err != nil {
		log.Fatal(err)
	}
	go inbox.Run(ctx)

	server := http.Server{
		Addr:        "127.0.0.1:" + cmp.Or(os.Getenv("PORT"), "3000"),
		Handler:     inbox,
		ReadTimeout: 10 * time.Second,
	}
	log.Fatal(server.ListenAndServe())
}
