package sender_test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/kurier/kurier/internal/sender"
)

func TestConcurrentAttemptsReuseConnections(t *testing.T) {
	t.Parallel()
	const window = 128
	eachProtocol(t, func(t *testing.T, protocol string) {
		var arrived atomic.Pointer[sync.WaitGroup]
		srv := serve(t, protocol, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/together" {
				all := arrived.Load()
				all.Done()
				all.Wait()
			}
			_, _ = w.Write(make([]byte, 20_000)) // more than is kept, so it must be drained
		})
		s := srv.sender(t)
		require.True(t, post(t, s, srv.URL).Delivered())
		for range 3 {
			var attempts, all sync.WaitGroup
			all.Add(window)
			arrived.Store(&all)
			for range window {
				attempts.Go(func() { assert.True(t, post(t, s, srv.URL+"/together").Delivered()) })
			}
			attempts.Wait()
		}
		assert.Less(t, srv.connections.Load(), int64(2*window))
		if protocol == "h2" {
			assert.EqualValues(t, 1, srv.connections.Load())
		}
	})
}

func TestConnectionClosedWhileIdleCostsNoAttempt(t *testing.T) {
	t.Parallel()
	closed := make(chan struct{})
	target := serveRaw(t, func(conn net.Conn) {
		say("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")(conn)
		_ = conn.(*net.TCPConn).CloseWrite()
		stayQuiet(conn)
		closed <- struct{}{}
	})
	s := newSender(t, sender.Config{})
	for range 5 {
		result := post(t, s, target)
		require.True(t, result.Delivered(), result.Error)
		<-closed
	}
}

func TestProcessedRequestIsNeverSentAgain(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, protocol string) {
		srv := serve(t, protocol, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.URL.Path == "/abort" {
				panic(http.ErrAbortHandler)
			}
		})
		s := srv.sender(t)
		require.True(t, post(t, s, srv.URL).Delivered())

		assert.Equal(t, sender.FaultConnection, post(t, s, srv.URL+"/abort").Fault)
		assert.EqualValues(t, 2, srv.requests.Load())
	})
}

// serveFrames speaks HTTP/2 by hand. It reads the first request whole and leaves it to first, and
// answers later ones 200.
func serveFrames(t *testing.T, first func(*http2.Framer, uint32) error) *server {
	t.Helper()
	var requests atomic.Pointer[atomic.Int64]
	talk := func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		_ = framer.WriteSettings()
		for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
			data, ok := frame.(*http2.DataFrame)
			switch {
			case !ok || !data.StreamEnded():
			case requests.Load().Add(1) == 1:
				_ = first(framer, data.StreamID)
			default:
				const status200 = 0x88 // in HPACK's static table
				_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: data.StreamID, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
			}
		}
	}
	srv := serve(t, "h2", answerOK, func(s *httptest.Server) {
		s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": talk}
	})
	requests.Store(&srv.requests)
	return srv
}

func TestHTTP2SendsAgainOnlyWhatTheReceiverDisowned(t *testing.T) {
	t.Parallel()
	reset := func(code http2.ErrCode) func(*http2.Framer, uint32) error {
		return func(framer *http2.Framer, stream uint32) error { return framer.WriteRSTStream(stream, code) }
	}
	goAway := func(framer *http2.Framer, _ uint32) error { return framer.WriteGoAway(0, http2.ErrCodeNo, nil) }
	for _, first := range []func(*http2.Framer, uint32) error{reset(http2.ErrCodeRefusedStream), goAway} {
		srv := serveFrames(t, first)
		result := post(t, srv.sender(t), srv.URL)
		assert.True(t, result.Delivered(), result.Error)
		assert.EqualValues(t, 2, srv.requests.Load())
	}
	for _, code := range []http2.ErrCode{http2.ErrCodeProtocol, http2.ErrCodeInternal, http2.ErrCodeCancel} {
		srv := serveFrames(t, reset(code))
		assert.Equal(t, sender.FaultConnection, post(t, srv.sender(t), srv.URL).Fault, code)
		assert.EqualValues(t, 1, srv.requests.Load(), code)
	}
}

func TestHTTP2BurstSurvivesStreamLimitsAndGoAways(t *testing.T) {
	t.Parallel()
	var served atomic.Int64
	srv := serve(t, "h2", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if served.Add(1)%200 == 0 {
			w.Header().Set("Connection", "close") // Over HTTP/2 this sends a GOAWAY.
		}
	}, func(s *httptest.Server) { s.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 32} })
	s := srv.sender(t)
	var attempts sync.WaitGroup
	for range 128 {
		attempts.Go(func() {
			for range 8 {
				result := post(t, s, srv.URL)
				assert.True(t, result.Delivered(), result.Error)
			}
		})
	}
	attempts.Wait()
	assert.EqualValues(t, 128*8, served.Load())
}
