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

// admission is a body that may be read now. Its reader owes a call of leave.
type admission struct {
	body  io.ReadCloser
	size  int64 // to expect, or -1
	leave func()
}

// admitBody refuses a body that is declared too large, and lets large ones take turns.
func (c *call) admitBody() (a admission, err error) {
	size, limit := c.r.ContentLength, c.route.body.bytes
	a = admission{body: c.r.Body, size: size, leave: func() {}}
	if size != 0 {
		a.body = &pacedBody{ReadCloser: c.r.Body, w: c.w}
	}
	switch {
	case size > limit:
		err = c.route.body.exceeded()
	case c.route.body == settingsBody || (size >= 0 && size <= smallBody): // Customers' calls take no room from the platform.
	case size > largeBody:
		a.leave, err = c.takeLargeRoom(size)
	case size > 0:
		a.leave, err = c.takeRoom(c.bodies.medium, size)
	case limit <= largeBody:
		a.leave, err = c.takeRoom(c.bodies.medium, limit)
	default:
		return c.admitUndeclaredBatch(a.body)
	}
	return a, err
}

// admitUndeclaredBatch reads the start to learn whether the body is large.
func (c *call) admitUndeclaredBatch(body io.Reader) (admission, error) {
	leaveMedium, err := c.takeRoom(c.bodies.medium, largeBody)
	if err != nil {
		return admission{}, err
	}
	start, err := io.ReadAll(io.LimitReader(body, largeBody))
	if err == nil && len(start) < largeBody {
		return admission{body: io.NopCloser(bytes.NewReader(start)), size: int64(len(start)), leave: leaveMedium}, nil
	}
	defer leaveMedium()
	if err != nil {
		return admission{}, errIncomplete
	}
	size := c.route.body.bytes // The buffer is then made once, and not doubled up to it.
	leave, err := c.takeLargeRoom(size)
	return admission{body: io.NopCloser(io.MultiReader(bytes.NewReader(start), body)), size: size, leave: leave}, err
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

// pacedBody fails when its caller pauses for too long, or takes too long in all. It must not be read
// past its end: the server then watches the connection, and takes a passed deadline for a hang-up.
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
