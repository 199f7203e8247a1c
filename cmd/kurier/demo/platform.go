package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/kurier/kurier/internal/periodic"
)

// pace is the time between two of the platform's calls.
const pace = 2 * time.Second

type object = map[string]any

// apiCall is a request to a path under /api/v1.
type apiCall struct {
	method, path string
	body         object
}

func (d *demo) dashboardURL(path string) string { return d.app.PublicURL.String() + path }

func (d *demo) apiURL() string { return d.dashboardURL("/api/v1") }

// keepPublishing takes one request after another through its statuses.
func (d *demo) keepPublishing(ctx context.Context) {
	for number := requestsAtStart; ; number++ {
		for _, step := range journey(number) {
			if periodic.Sleep(ctx, pace); ctx.Err() != nil {
				return
			}
			// The visitor may have deleted the organisation, which is no reason to end the demo.
			if err := d.call(ctx, step, nil); err != nil {
				slog.DebugContext(ctx, "a sample was refused", "error", err)
			}
		}
	}
}

// call uses the platform key, and reads the answer into result unless that is nil.
func (d *demo) call(ctx context.Context, call apiCall, result any) error {
	body, err := json.Marshal(call.body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, call.method, d.apiURL()+call.path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+d.app.PlatformKey)
	request.Header.Set("Content-Type", "application/json")
	response, err := d.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err == nil && response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %.300s", call.method, call.path, response.Status, answer)
	case err == nil && result != nil:
		return json.Unmarshal(answer, result)
	}
	return err
}
