package main

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"time"
)

const (
	// relaySinkVariable turns this program into the relay, so that it is a process of its own, as Kurier is.
	relaySinkVariable = "KURIER_BENCH_RELAY_TO"
	// gcPercent gives the relay and the load generator the benefit that Kurier gives itself.
	gcPercent = 400
)

func startRelay(ctx context.Context, sinkURL string) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return startProcess(ctx, []string{relaySinkVariable + "=" + sinkURL}, self)
}

// runRelay is the baseline: it parses, signs and forwards each event, and stores nothing.
func runRelay() {
	debug.SetGCPercent(gcPercent)
	sinkURL, client := os.Getenv(relaySinkVariable), newClient()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/v1/orgs/{org}/events", func(w http.ResponseWriter, r *http.Request) {
		var event struct {
			Type string          `json:"type"`
			Data json.RawMessage `json:"data"`
		}
		body, err := io.ReadAll(r.Body)
		if err != nil || json.Unmarshal(body, &event) != nil {
			http.Error(w, "not JSON", http.StatusBadRequest)
			return
		}
		body = fmt.Appendf(nil, `{"type":%q,"org_id":%q,"data":%s}`, event.Type, r.PathValue("org"), []byte(event.Data))
		signature := hmac.New(sha256.New, []byte(r.PathValue("org")))
		signature.Write(body)
		header := http.Header{"Content-Type": {"application/json"}, "Signature": {hex.EncodeToString(signature.Sum(nil))}}
		if err := call(context.WithoutCancel(r.Context()), client, http.MethodPost, sinkURL+"/ok", header, bytes.NewReader(body), nil); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		w.WriteHeader(http.StatusAccepted)
	})
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("The relay is ready at http://%s\n", listener.Addr())
	log.Fatal((&http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}).Serve(listener))
}
