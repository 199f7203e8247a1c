package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// readyCommand is the health check of an image that has no other HTTP client.
type readyCommand struct {
	Listen string `env:"KURIER_LISTEN" default:"127.0.0.1:8080" help:"The address that the server listens on."`
}

func (c *readyCommand) Run(ctx context.Context) error {
	server, err := urlOfListener(c.Listen)
	if err != nil {
		return fmt.Errorf("KURIER_LISTEN: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.JoinPath("readyz").String(), nil)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: 4 * time.Second, Transport: &http.Transport{}} // with no proxy
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // The status says enough without it.
		return fmt.Errorf("%s answers %s: %s", request.URL, response.Status, bytes.TrimSpace(reason))
	}
	fmt.Println("ready")
	return nil
}
