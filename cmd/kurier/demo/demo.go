// Package demo plays everyone around a running Kurier: the platform that publishes, its customers'
// receivers and their mailboxes. All of them talk to the server over real sockets.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/mail/inbox"
)

type demo struct {
	app       *app.App
	client    *http.Client
	inbox     *inbox.Inbox
	receivers []*sampleReceiver
	guideURL  string
	password  string // of all sample people; random, since the server may listen beyond loopback

	// How far the visitor has come.
	signedIn, readEmail atomic.Bool
}

// Run fills a new installation with samples, keeps them moving until ctx ends, and tells the
// visitor on terminal where to look. The server must send its mail to mailbox, which Run serves.
func Run(ctx context.Context, a *app.App, mailbox *inbox.Inbox, terminal io.Writer) error {
	guide, err := listenOnLoopback(ctx)
	if err != nil {
		return err
	}
	defer guide.Close()
	hooks, err := listenOnLoopback(ctx)
	if err != nil {
		return err
	}
	defer hooks.Close()

	d := &demo{
		app: a, inbox: mailbox, receivers: newReceivers("http://" + hooks.Addr().String()),
		guideURL: "http://" + guide.Addr().String(), password: "demo-" + strings.ToLower(rand.Text()[:10]),
		client: &http.Client{
			Transport:     &http.Transport{}, // Unlike the default one, it uses no proxy.
			Timeout:       30 * time.Second,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if a.PublicURL.Hostname() == "localhost" { // The guide can sign in only to a dashboard of its own host name.
		d.guideURL = strings.Replace(d.guideURL, "127.0.0.1", "localhost", 1)
	}
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, d.client.CloseIdleConnections)
	group.Go(func() error { return mailbox.Run(ctx) })
	group.Go(func() error { return serve(ctx, hooks, d.receiverHandler()) })
	group.Go(func() error {
		if err := d.addSamples(ctx); err != nil {
			return fmt.Errorf("add the demo's samples: %w", err)
		}
		group.Go(func() error { return serve(ctx, guide, d.guideHandler()) })
		group.Go(func() error { d.keepPublishing(ctx); return nil })
		d.welcome(terminal)
		d.announceExhaustion(ctx, terminal)
		return nil
	})
	return group.Wait()
}

func listenOnLoopback(ctx context.Context) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("take a port for the demo: %w", err)
	}
	return listener, nil
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
