package receiver_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/kurier/kurier/web/receiver"
)

func ExampleInbox() {
	ctx := context.Background()
	db, err := sql.Open("postgres", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	inbox, err := receiver.NewInbox(db, receiver.InboxConfig{
		Verifier: receiver.Verifier{Secrets: []string{os.Getenv("WEBHOOK_SECRET")}},
		Handle: func(ctx context.Context, tx *sql.Tx, job receiver.Job) error {
			if job.Stale || job.Status == "" {
				return nil
			}
			_, err := tx.ExecContext(ctx, `UPDATE users SET kyc_status = $1 WHERE kyc_request_id = $2`, job.Status, job.RequestID)
			return err
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := inbox.CreateTables(ctx); err != nil {
		log.Fatal(err)
	}
	go inbox.Run(ctx)
	http.Handle("POST /webhooks/kyc", inbox)
}

func ExampleLight() {
	http.Handle("POST /webhooks/cache", &receiver.Light{
		Verifier: receiver.Verifier{Secrets: []string{os.Getenv("WEBHOOK_SECRET")}},
		Handle: func(_ context.Context, event receiver.Event) error {
			log.Println("clear the cache of", event.RequestID)
			return nil
		},
	})
}

func ExampleVerifier_Read() {
	// During a rotation both secrets are set. An empty one is ignored.
	verifier := receiver.Verifier{Secrets: []string{os.Getenv("WEBHOOK_SECRET"), os.Getenv("WEBHOOK_OLD_SECRET")}}
	http.HandleFunc("POST /webhooks", func(w http.ResponseWriter, r *http.Request) {
		event, err := verifier.Read(r)
		if err != nil {
			http.Error(w, err.Error(), receiver.Status(err))
			return
		}
		log.Println("received", event.Type)
	})
}

func ExampleKeyFromFields() {
	key := receiver.KeyFromFields("order.id", "type", "timestamp")
	first, _ := key([]byte(`{"order":{"id":7},"type":"paid","timestamp":1800000000,"try":1}`))
	again, _ := key([]byte(`{"try":2,"timestamp":1800000000,"type":"paid","order":{"id":7}}`))
	_, err := key([]byte(`{"type":"paid"}`))
	fmt.Println(first == again)
	fmt.Println(err)
	// Output:
	// true
	// it has no order.id
}
