package demo

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/kurier/kurier/templates/paths"
)

func (d *demo) welcome(terminal io.Writer) {
	fmt.Fprintf(terminal, `
Kurier's demo is running. One customer's receiver is down; see what happens next.

  Start here   %s   (a short tour, the inbox and the receivers)

  Dashboard    %s
  Email        %s
  Password     %s
               also for %s, %s and %s

  API key      %s

Approve a request yourself:

  %s

No email leaves this machine. Ctrl-C stops the demo and removes its data.
`, d.guideURL, d.dashboardURL(paths.Deliveries(acme.id)), owner.email, d.password,
		admin.email, viewer.email, operator.email, d.app.PlatformKey, strings.Join(d.curlApprove(), " "))
}

// curl returns the parts of a command that calls a path of Acme's in the API.
func (d *demo) curl(path string, options ...string) []string {
	return append([]string{"curl '" + d.apiURL() + "/orgs/" + acme.id + path + "'", "-H 'Authorization: Bearer " + d.app.PlatformKey + "'"}, options...)
}

func (d *demo) curlApprove() []string {
	return d.curl("/kyc/requests/req_mine", "-H 'Content-Type: application/json'", `-X PUT -d '{"status":"approved"}'`)
}

// announceExhaustion waits for the owner's first email about an exhausted delivery.
func (d *demo) announceExhaustion(ctx context.Context, terminal io.Writer) {
	for {
		messages, more := d.inbox.Watch()
		if message, found := firstExhaustion(messages); found {
			fmt.Fprintf(terminal, "\nA delivery is exhausted, and %s has an email:\n\n  %s\n  %s\n",
				message.To, message.Subject, d.guideURL+emailPath(message))
			return
		}
		select {
		case <-more:
		case <-ctx.Done():
			return
		}
	}
}
