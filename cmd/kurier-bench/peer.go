package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// peer alternates the relay, Kurier and another sender, whose organisations org0 to org99 must
// each have one endpoint at the sink's /ok.
func (b *bench) peer(ctx context.Context) error {
	before, after, hasData := strings.Cut(b.PeerBody, "{data}")
	if b.PeerURL == "" || !hasData {
		return errors.New("it needs --peer-url, and --peer-body with {data} in it")
	}
	if err := requireLoopback(b.PeerURL); err != nil {
		return err
	}
	w := workload{}
	payload := w.payloads()
	peer := &sender{method: http.MethodPost, header: http.Header{"Content-Type": {"application/json"}}, perCall: 1, copies: 1}
	for _, line := range b.PeerHeader {
		name, value, _ := strings.Cut(line, ":")
		peer.header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	peer.request = func(number int) (string, []byte) {
		fill := func(template string) string { return strings.ReplaceAll(template, "{org}", w.orgOf(number)) }
		return fill(b.PeerURL), append(payload([]byte(fill(before)), number), fill(after)...)
	}
	return b.withKurier(ctx, w, func(k *kurier) error {
		senders := []*sender{b.relay, publishing(k.url, w), peer}
		rates, err := b.rates(ctx, b.Events, senders...)
		if err != nil {
			return err
		}
		latencies, err := b.latencies(ctx, senders...)
		if err != nil {
			return err
		}
		for i, name := range []string{"The relay", "Kurier", "The peer"} {
			note(name, fmt.Sprintf("%.0f/s, %.0f %% of the relay; at 200/s %s", rates[i], 100*rates[i]/rates[0], latencies[i]))
		}
		report("Kurier against the peer", fmt.Sprintf("%.1f×", rates[1]/rates[2]), "4×", rates[1] >= 4*rates[2])
		return nil
	})
}
