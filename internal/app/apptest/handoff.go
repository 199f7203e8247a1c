package apptest

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
)

// HandOver publishes as a process would whose attempts have not ended yet, or never will, and
// returns their leases. Stop the server first, or its sweep may unpack them.
func (s *Server) HandOver(t require.TestingT, org string, leaseFor time.Duration, drafts ...event.Draft) []delivery.Lease {
	taker := &idleHandOff{until: s.DB.Now().Add(leaseFor)}
	_, err := event.NewStore(s.DB, s.Endpoints, taker).PublishBatch(context.Background(), org, drafts)
	require.NoError(t, err)
	return taker.leases
}

// idleHandOff has a slot for everything, and sends nothing.
type idleHandOff struct {
	until  time.Time
	leases []delivery.Lease
}

func (h *idleHandOff) Reserve(endpoint.Ref, int) (time.Time, bool) { return h.until, true }

func (h *idleHandOff) Start(lease delivery.Lease, _ *event.Event) { h.leases = append(h.leases, lease) }

func (*idleHandOff) Release(delivery.Lease) {}

func (*idleHandOff) Wake(delivery.Backlog) {}
