package receiver

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

// DefaultTTL is how long a [Light] handler remembers an event.
const DefaultTTL = 7 * 24 * time.Hour

// Light is an [http.Handler] for work that is quick and does no harm if it runs twice, such as
// clearing a cache. It remembers an event only after Handle has succeeded, and otherwise answers
// 500 so that Kurier sends it again. Handle can run twice after a restart, or when two processes
// get copies at the same moment. It knows nothing of order.
type Light struct {
	Verifier Verifier
	// Handle does the work. Kurier waits 10 seconds for it.
	Handle func(ctx context.Context, event Event) error
	Seen   Seen          // default: in this process's memory
	TTL    time.Duration // default: [DefaultTTL]
	Logger *slog.Logger  // default: [slog.Default]

	memory  MemorySeen
	running sync.Map // an event's key → a channel that is closed when its turn ends
}

func (l *Light) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	event, ok := l.Verifier.accept(w, r)
	if !ok {
		return
	}
	if err := l.handleOnce(r.Context(), event); err != nil {
		l.warn(r.Context(), "handle webhook", event, err)
		http.Error(w, "the event could not be handled", http.StatusInternalServerError)
	}
}

func (l *Light) handleOnce(ctx context.Context, event Event) error {
	key := event.Key()
	release, err := l.takeTurn(ctx, key)
	if err != nil {
		return err
	}
	defer release()

	seen := l.Seen
	if seen == nil {
		seen = &l.memory
	}
	// While the set is unavailable, a duplicate is the lesser evil.
	if done, err := seen.Contains(ctx, key); err != nil {
		l.warn(ctx, "look up webhook", event, err)
	} else if done {
		return nil
	}
	if err := l.Handle(ctx, event); err != nil {
		return err
	}
	// If the sender has hung up, its retry is just the duplicate to catch.
	if err := seen.Add(context.WithoutCancel(ctx), key, cmp.Or(l.TTL, DefaultTTL)); err != nil {
		l.warn(ctx, "remember webhook", event, err)
	}
	return nil
}

// takeTurn makes a copy wait for the one being handled. Answering it 200 at once would lose the
// event if that one then failed.
func (l *Light) takeTurn(ctx context.Context, key string) (release func(), err error) {
	turn := make(chan struct{})
	for {
		other, taken := l.running.LoadOrStore(key, turn)
		if !taken {
			return func() { l.running.Delete(key); close(turn) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *Light) warn(ctx context.Context, operation string, event Event, err error) {
	cmp.Or(l.Logger, slog.Default()).WarnContext(ctx, operation, "org", event.OrgID, "event", event.ID, "error", err)
}
