package kuriertest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// Object is a JSON body.
type Object = map[string]any

// Client calls a server's API. Any number of goroutines may use it.
type Client struct {
	URL  string // of the server, with no path
	Key  string
	http *http.Client
}

// NewClient returns a client that keeps its connections until the test ends.
func NewClient(t testing.TB, url, key string) *Client {
	t.Helper()
	client := &http.Client{Timeout: Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 128}}
	t.Cleanup(client.CloseIdleConnections)
	return &Client{URL: url, Key: key, http: client}
}

// Call sends body, which may be nil, to a path under /api/v1, and reads the answer into result, which
// may be nil too. Any status but a 2xx is an error; the status is 0 if there was no answer.
func (c *Client) Call(method, path string, body, result any) (status int, err error) {
	var payload []byte
	if body != nil {
		if payload, err = json.Marshal(body); err != nil {
			return 0, err
		}
	}
	request, err := http.NewRequest(method, c.URL+"/api/v1"+path, bytes.NewReader(payload))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Key)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err == nil && response.StatusCode/100 != 2:
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	case err == nil && result != nil:
		err = json.Unmarshal(answer, result)
	}
	return response.StatusCode, err
}

// Must is [Client.Call] for a call that has to succeed. It also takes the T of [Eventually].
func (c *Client) Must(t require.TestingT, method, path string, body, result any) {
	_, err := c.Call(method, path, body, result)
	require.NoError(t, err)
}

// Status returns the status of a GET of a path outside the API, such as /readyz.
func (c *Client) Status(path string) (int, error) {
	response, err := c.http.Get(c.URL + path)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// AddOrg makes an organisation and returns its owner's address, owner@ORG.example.
func (c *Client) AddOrg(t require.TestingT, org string) (owner string) {
	owner = "owner@" + org + ".example"
	c.Must(t, http.MethodPost, "/orgs", Object{"id": org, "name": org + " Ltd", "owner_email": owner}, nil)
	return owner
}

// Endpoint is what the API says of a new endpoint.
type Endpoint struct {
	ID     string `json:"id"`
	Secret string `json:"secret"`
}

// AddEndpoint adds an endpoint for all event types.
func (c *Client) AddEndpoint(t require.TestingT, org, url string) (added Endpoint) {
	c.Must(t, http.MethodPost, "/orgs/"+org+"/endpoints", Object{"url": url}, &added)
	return added
}

// Publish publishes an event of the type "document.uploaded". With no error, it was accepted.
func (c *Client) Publish(org, eventID string) error {
	_, err := c.Call(http.MethodPost, "/orgs/"+org+"/events", Object{"id": eventID, "type": "document.uploaded", "data": Object{"pages": 2}}, nil)
	return err
}

// Delivery is a row of the delivery log.
type Delivery struct {
	ID             string `json:"id"`
	EventID        string `json:"event_id"`
	EndpointID     string `json:"endpoint_id"`
	Status         string `json:"status"`
	AttemptCount   int    `json:"attempt_count"`
	LastStatusCode int    `json:"last_status_code"`
}

// Deliveries returns the newest 250 deliveries that match a query, such as "status=failed".
func (c *Client) Deliveries(t require.TestingT, org, query string) []Delivery {
	var page struct{ Data []Delivery }
	c.Must(t, http.MethodGet, "/orgs/"+org+"/deliveries?limit=250&"+query, nil, &page)
	return page.Data
}
