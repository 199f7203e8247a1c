// Command kurier-bench measures a Kurier binary from outside, on loopback, against a relay that
// stores nothing. It alternates the two, checks that nothing was lost, and prints medians and ratios.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

// bench is one run: its settings, and what all rows share.
type bench struct {
	Kurier string   `required:"" type:"existingfile" help:"The kurier binary to measure."`
	Rows   []string `arg:"" optional:"" help:"Which rows to run, out of: ${rows}. Default: those up to idle."`

	Events     int           `default:"40000" help:"Events in each round of a throughput row."`
	Rounds     int           `default:"3" help:"Rounds of each measurement, of which the median counts."`
	Publishers int           `default:"64" help:"Concurrent publishers."`
	Paced      time.Duration `default:"10s" help:"Length of each round of a latency row."`
	Waiting    int           `default:"1000000" help:"Deliveries that wait for one hanging endpoint."`
	Retries    int           `default:"100000" help:"Deliveries in the retry and bulk rows."`
	History    int           `default:"10000000" help:"Stored deliveries in the history row."`
	Soak       time.Duration `default:"30m" help:"Length of the soak row."`

	SinkAddress string   `default:"127.0.0.1:0" help:"Where the sink listens. Fix the port to point another sender at it."`
	PeerURL     string   `help:"The publish URL of another sender on loopback, for the peer row. {org} stands for org0 to org99."`
	PeerBody    string   `help:"Its request body, in which {org} and {data} are replaced."`
	PeerHeader  []string `sep:"none" help:"Its request headers, as 'Name: value'."`

	sink  *sink
	relay *sender
}

type row struct {
	name      string
	byDefault bool
	run       func(*bench, context.Context) error
}

var rows = []row{
	{"single", true, (*bench).single}, {"batch", true, (*bench).batches}, {"status", true, (*bench).statusChanges},
	{"latency", true, (*bench).latency}, {"hanging", true, (*bench).hanging},
	{"slow", true, (*bench).slowReceivers}, {"https", true, (*bench).httpsReceivers},
	{"many", true, (*bench).manyEndpoints}, {"alone", true, (*bench).oneEndpoint},
	{"retries", true, (*bench).dueRetries}, {"bulk", true, (*bench).bulkRetry},
	{"shapes", true, (*bench).shapes}, {"customer", true, (*bench).customer}, {"idle", true, (*bench).idle},
	{"history", false, (*bench).history}, {"chores", false, (*bench).chores}, {"soak", false, (*bench).soak},
	{"peer", false, (*bench).peer},
}

func main() {
	if os.Getenv(relaySinkVariable) != "" {
		runRelay()
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row.name
	}
	b := &bench{}
	parser := kong.Parse(b, kong.Name("kurier-bench"), kong.Vars{"rows": strings.Join(names, ", ")})
	for _, name := range b.Rows {
		if !slices.Contains(names, name) {
			parser.Fatalf("there is no row %q; the rows are %s", name, strings.Join(names, ", "))
		}
	}
	if min(b.Events, b.Rounds, b.Publishers, b.Waiting, b.Retries) < 1 || b.History < 10_000 || b.Paced < time.Second || b.Soak < 10*time.Second {
		parser.Fatalf("every count must be at least 1, --history 10000, --paced 1s and --soak 10s")
	}
	parser.FatalIfErrorf(b.run(ctx))
}

func (b *bench) run(ctx context.Context) (err error) {
	debug.SetGCPercent(gcPercent)
	if b.sink, err = startSink(ctx, b.SinkAddress); err != nil {
		return err
	}
	defer b.sink.close()
	relay, err := startRelay(ctx, b.sink.url)
	if err != nil {
		return err
	}
	defer relay.stop()
	b.relay = publishing(relay.url, workload{})

	fmt.Printf("%d cores, %d publishers, median of %d rounds\n\n", runtime.NumCPU(), b.Publishers, b.Rounds)
	for _, row := range rows {
		if slices.Contains(b.Rows, row.name) || (len(b.Rows) == 0 && row.byDefault) {
			if err := row.run(b, ctx); err != nil {
				return fmt.Errorf("%s: %w", row.name, err)
			}
			if count := b.sink.duplicates.Load(); count > 0 {
				return fmt.Errorf("%s: %d webhooks arrived twice", row.name, count)
			}
		}
	}
	return nil
}
