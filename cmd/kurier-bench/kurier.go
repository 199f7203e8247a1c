package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurier/kurier/internal/postgres"
)

const (
	platformKey      = "the-platform-key-of-the-benchmark"
	operatorEmail    = "operator@bench.example"
	operatorPassword = "the password of the benchmark"
)

// kurier is a fresh installation with default settings, its private database and fsync on.
type kurier struct {
	*process
	binary   string
	dir      string
	settings []string
	// stillQueued is how many deliveries are not meant to arrive.
	stillQueued int
}

// withKurier runs measure on a new installation that has the workload's organisations and endpoints.
func (b *bench) withKurier(ctx context.Context, w workload, measure func(*kurier) error, extra ...string) error {
	dir, err := os.MkdirTemp("", "kurier-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	roots := filepath.Join(dir, "sink.pem")
	if err := os.WriteFile(roots, b.sink.certificate, 0o600); err != nil {
		return err
	}
	k := &kurier{binary: b.Kurier, dir: dir, settings: append([]string{
		"KURIER_DATA_DIR=" + dir, "KURIER_LISTEN=127.0.0.1:0", "KURIER_PLATFORM_KEY=" + platformKey,
		"KURIER_ALLOW_NETWORKS=127.0.0.0/8", "SSL_CERT_FILE=" + roots,
	}, extra...)}
	if k.process, err = startProcess(ctx, k.settings, k.binary, "serve"); err != nil {
		return err
	}
	defer func() { k.stop() }()
	if err := k.addOrgs(ctx, w, b.sink); err != nil {
		return err
	}
	if err := measure(k); err != nil {
		return err
	}
	return k.awaitQueue(ctx)
}

const countUnfinished = `SELECT count(*) + (SELECT count(*) FROM kurier.handoffs, unnest(deliveries)) FROM kurier.queue`

// awaitQueue checks that the queue holds just what has not arrived: with more, a duplicate is yet
// to come, and with less, a delivery is lost.
func (k *kurier) awaitQueue(ctx context.Context) error {
	return k.withDatabase(ctx, func(db *postgres.DB) error {
		for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(100 * time.Millisecond) {
			var queued int
			if err := db.GetContext(ctx, &queued, countUnfinished); err != nil || queued == k.stillQueued {
				return err
			}
			if time.Now().After(deadline) {
				return fmt.Errorf("the queue holds %d deliveries, and should hold %d", queued, k.stillQueued)
			}
		}
	})
}

func (k *kurier) addOrgs(ctx context.Context, w workload, sink *sink) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for org := range w.orgCount() {
		group.Go(func() error {
			name := w.orgName(org)
			err := k.api(ctx, http.MethodPost, "/orgs", fmt.Sprintf(`{"id":%q,"name":%[1]q,"owner_email":"owner@%[1]s.example"}`, name), nil)
			for endpoint := 0; endpoint < max(w.endpoints, 1) && err == nil; endpoint++ {
				target, types := sink.url+"/ok", "[]"
				if w.receiver != nil {
					target = w.receiver(org)
				}
				if w.typePerEndpoint {
					types = fmt.Sprintf(`["%s%d"]`, eventType, endpoint)
				}
				err = k.api(ctx, http.MethodPost, "/orgs/"+name+"/endpoints", fmt.Sprintf(`{"url":"%s/%s/%d","event_types":%s}`, target, name, endpoint, types), nil)
			}
			return err
		})
	}
	return group.Wait()
}

func (k *kurier) api(ctx context.Context, method, path, body string, answer any) error {
	return call(ctx, sharedClient, method, k.url+"/api/v1"+path, apiHeader, strings.NewReader(body), answer)
}

// run runs an admin command beside the server, and returns the most memory that it was seen to use.
func (k *kurier) run(ctx context.Context, input string, args ...string) (peakMiB int, _ error) {
	var output bytes.Buffer
	cmd := command(ctx, k.settings, k.binary, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &output, &output
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			if err != nil {
				return 0, fmt.Errorf("kurier %s: %w: %s", args[0], err, &output)
			}
			return peakMiB, nil
		case <-time.After(10 * time.Millisecond):
			peakMiB = max(peakMiB, (&process{cmd: cmd}).memory("VmHWM"))
		}
	}
}

func (k *kurier) encryptionKey() string {
	key, _ := os.ReadFile(filepath.Join(k.dir, "encryption.key")) // Without it, the command that needs it says so.
	return strings.TrimSpace(string(key))
}
