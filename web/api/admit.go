package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/problem"
)

const (
	// A body above smallBody waits for room. Above largeBody, its buffer is not reused.
	smallBody = 32 << 10
	largeBody = 1 << 20
	roomWait  = 5 * time.Second
	// A body may pause for bodyPause, so that a caller who has gone does not keep its room.
	bodyPause = 10 * time.Second
	bodyTime  = time.Minute
)

// bodyRoom bounds the bytes of published bodies in memory, each of which is copied several times
// on its way to the database. Large ones queue apart, so that they hold up no single event.
type bodyRoom struct{ medium, large *semaphore.Weighted }

func newBodyRoom() bodyRoom {
	return bodyRoom{medium: semaphore.NewWeighted(12 * largeBody), large: semaphore.NewWeighted(event.MaxBatchBytes)}
}

// admitBody refuses a body that is declared too large, and lets large ones take turns.
func (c *call) admitBody() (leave func(), err error) {
	size, limit := c.r.ContentLength, c.route.body.bytes
	if size > limit {
		return nil, c.route.body.exceeded()
	}
	if size != 0 {
		c.r = c.r.WithContext(c.r.Context()) // The server must still see its own body, to know what is left of it.
		c.r.Body = &pacedBody{ReadCloser: c.r.Body, w: c.w}
	}
	switch {
	case c.route.body == settingsBody || (size >= 0 && size <= smallBody): // Customers' calls take no room from the platform.
		return func() {}, nil
	case size > largeBody:
		return c.takeLargeRoom(size)
	case size > 0:
		return c.takeRoom(c.bodies.medium, size)
	case limit <= largeBody:
		return c.takeRoom(c.bodies.medium, limit)
	default:
		return c.admitUndeclaredBatch()
	}
}

// admitUndeclaredBatch reads the start to learn whether the body is large.
func (c *call) admitUndeclaredBatch() (leave func(), err error) {
	if leave, err = c.takeRoom(c.bodies.medium, largeBody); err != nil {
		return nil, err
	}
	start, err := io.ReadAll(io.LimitReader(c.r.Body, largeBody))
	if err != nil {
		leave()
		return nil, problem.New(problem.Malformed, "api.body_incomplete")
	}
	c.r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), c.r.Body))
	if len(start) < largeBody {
		return leave, nil
	}
	defer leave()
	c.r.ContentLength = c.route.body.bytes // The buffer is then made once, and not doubled up to it.
	return c.takeLargeRoom(c.route.body.bytes)
}

// takeLargeRoom frees a nearly full batch's copies before the next comes in. Left to itself, the
// collector would let the heap grow to twice their size.
func (c *call) takeLargeRoom(size int64) (func(), error) {
	leave, err := c.takeRoom(c.bodies.large, size)
	if err != nil || size < event.MaxBatchBytes/2 {
		return leave, err
	}
	return func() {
		runtime.GC()
		leave()
	}, nil
}

func (c *call) takeRoom(room *semaphore.Weighted, size int64) (leave func(), err error) {
	ctx, cancel := context.WithTimeout(c.ctx, roomWait)
	defer cancel()
	if room.Acquire(ctx, size) != nil {
		return nil, problem.New(problem.Unavailable, "problem.overloaded")
	}
	return func() { room.Release(size) }, nil
}

// pacedBody fails when its caller pauses for too long, or takes too long in all.
type pacedBody struct {
	io.ReadCloser
	w     http.ResponseWriter
	until time.Time
}

func (b *pacedBody) Read(p []byte) (int, error) {
	now := time.Now()
	if b.until.IsZero() {
		b.until = now.Add(bodyTime)
	}
	// Where a deadline cannot be set, the server's own holds.
	_ = http.NewResponseController(b.w).SetReadDeadline(now.Add(min(bodyPause, b.until.Sub(now))))
	return b.ReadCloser.Read(p)
}
