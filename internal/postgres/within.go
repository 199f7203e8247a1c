package postgres

import (
	"context"
	"time"
)

// Within returns what read returns, or the context's error once the limit has passed. The driver
// would wait far longer for a silent database, whatever the context says, so read may outlive the call.
func Within[T any](ctx context.Context, limit time.Duration, read func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var (
		value, none T
		done        = make(chan error, 1)
	)
	go func() {
		var err error
		value, err = read(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
