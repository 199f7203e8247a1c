package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/resend"
	"github.com/kurier/kurier/templates/paths"
)

// pickUpWithin is a few of a server's sweeps, by which it learns of other processes' work.
const pickUpWithin = 3 * time.Second

type resendCommand struct {
	Org               string   `required:"" help:"The organisation's ID."`
	RequestID         []string `sep:"none" placeholder:"ID" help:"Request IDs: repeat the flag, or list them after it."`
	More              []string `arg:"" optional:"" name:"id" help:"Further IDs after --request-id."`
	File              []string `sep:"none" placeholder:"FILE" help:"A list or a spreadsheet's CSV of request IDs, up to 20,000 IDs and 4 MiB; - is standard input."`
	Column            string   `help:"Where a file is ambiguous: the heading or number of the IDs' column, or \"all\"."`
	From              string   `placeholder:"TIME" help:"The start of a window of event times, such as \"2027-01-31 14:30\". With no offset, it is local time (TZ)."`
	To                string   `placeholder:"TIME" help:"Its end. A date alone takes in that whole day."`
	Endpoint          *string  `placeholder:"ID|URL" help:"Send to this endpoint only."`
	IncludeDelivered  bool     `help:"Send delivered webhooks again too."`
	IncludeSuperseded bool     `help:"Send a status even if a later one has reached the endpoint."`
	DryRun            bool     `help:"Print the preview, and queue nothing."`
	Settings          settings `embed:"" group:"Settings"`
}

func (c *resendCommand) Run(ctx context.Context) error {
	order, err := c.order()
	if err == nil {
		err = c.Settings.withApp(ctx, func(a *app.App) error { return c.resend(ctx, a, order, os.Stdout) })
	}
	return c.blameFlag(err)
}

func (c *resendCommand) order() (order resend.Order, err error) {
	order = resend.Order{
		Org: c.Org, From: c.From, To: c.To, Zone: time.Local,
		IncludeDelivered: c.IncludeDelivered, IncludeSuperseded: c.IncludeSuperseded,
	}
	if c.Endpoint != nil {
		// An unset variable in a script must not widen the resend to every endpoint.
		if order.Endpoint = *c.Endpoint; order.Endpoint == "" {
			return order, problem.Field(resend.FieldEndpoint, "resend.no_endpoint")
		}
	}
	switch {
	case c.More != nil && c.RequestID == nil:
		err = fmt.Errorf("unexpected argument %q: put --request-id before IDs, and quote a time that has a space", c.More[0])
	case len(c.File) > 1 || c.File != nil && c.RequestID != nil:
		err = errors.New("give one --file, or --request-id, but not more than one list")
	case c.Column != "" && c.File == nil:
		err = errors.New("--column needs --file")
	case c.RequestID != nil:
		order.List, err = resend.ListOf(slices.Concat(c.RequestID, c.More)...)
	case c.File != nil:
		order.List, err = readIDFile(c.File[0], c.Column)
	}
	return order, err
}

func readIDFile(path, column string) (resend.List, error) {
	if path == "-" {
		return resend.ReadList(os.Stdin, column)
	}
	file, err := os.Open(path)
	if err != nil {
		return resend.List{}, fmt.Errorf("--file: %w", err)
	}
	defer file.Close()
	return resend.ReadList(file, column)
}

// blameFlag words a problem with the flag at fault.
func (c *resendCommand) blameFlag(err error) error {
	refusal := problem.From(err)
	if refusal == nil {
		return err
	}
	flag := "--" + refusal.Field
	switch {
	case refusal.Field == "":
		flag = "--request-id, --file or --from and --to"
	case refusal.Field == resend.FieldIDs && c.File != nil:
		flag = "--file"
	case refusal.Field == resend.FieldIDs:
		flag = "--request-id"
	}
	return fmt.Errorf("%s: %s", flag, refusal.Message(i18n.English))
}

func (c *resendCommand) resend(ctx context.Context, a *app.App, order resend.Order, out io.Writer) error {
	plan, err := a.Resend.Plan(ctx, order)
	if err != nil {
		return err
	}
	preview, err := a.Resend.Preview(ctx, plan)
	if err != nil {
		return err
	}
	printResendPreview(out, plan, preview)
	if c.DryRun {
		fmt.Fprintln(out, "Dry run: nothing was queued.")
		return nil
	}
	bulk, err := a.Resend.Start(ctx, account.CommandLine, plan)
	if err != nil {
		return err
	}
	if bulk == nil {
		fmt.Fprintln(out, "Nothing to send, so nothing was queued.")
		return nil
	}
	if bulk, err = a.Resend.FinishQueueing(ctx, bulk); err != nil {
		return fmt.Errorf("the resend is stored, and `kurier serve` will queue the rest: %w", err)
	}
	fmt.Fprintf(out, "%s Progress: %s%s\n", i18n.English.T("resend.queued", "Count", bulk.Queued),
		a.PublicURL, paths.BulkProgress(bulk.Org, bulk.ID.String()))
	if bulk.Queued <= preview.Paused.Count {
		return nil
	}
	sending, err := a.Resend.PickedUp(ctx, bulk, pickUpWithin)
	if sending {
		fmt.Fprintln(out, "The server has begun to send them.")
	} else if err == nil {
		fmt.Fprintln(out, "No server has picked them up yet. They are stored, and wait for `kurier serve`.")
	}
	return err
}
