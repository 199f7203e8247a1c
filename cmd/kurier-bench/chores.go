package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/kurier/kurier/templates/paths"
)

// chores times the jobs whose cost follows the data, at a usual size and at ten times that.
func (b *bench) chores(ctx context.Context) error {
	for _, deliveries := range []int{b.History / 100, b.History / 10} {
		w := workload{}
		err := b.withKurier(ctx, w, func(k *kurier) error {
			if err := k.storeHistory(ctx, w, deliveries); err != nil {
				return err
			}
			return k.timeChores(ctx, w, deliveries)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *kurier) timeChores(ctx context.Context, w workload, deliveries int) error {
	operator, err := k.signIn(ctx)
	if err != nil {
		return err
	}
	type job func() (peakMiB int, _ error)
	command := func(args ...string) job { return func() (int, error) { return k.run(ctx, "", args...) } }
	inServer := func(work func() error) job {
		return func() (int, error) {
			err := work()
			return k.memory("VmHWM"), err
		}
	}
	backup := filepath.Join(k.dir, "backup")
	for _, chore := range []struct {
		work string
		job
	}{
		{"CSV export of half", inServer(func() error { return operator.get(ctx, paths.DeliveriesCSV("org0")) })},
		{"Roll-up of as many results", inServer(func() error { return k.rollUp(ctx, deliveries/w.orgCount(), time.Millisecond) })},
		{"Resend of a window, until it is being sent", command("resend", "--org", "org0", "--from", "2000-01-01", "--to", "2100-01-01")},
		{"Backup", command("backup", backup)},
		{"Restore", command("restore", backup, "--data-dir", filepath.Join(k.dir, "restored"), "--encryption-key", k.encryptionKey())},
		{"Stop and start", inServer(func() error {
			k.stop()
			restarted, err := startProcess(ctx, k.settings, k.binary, "serve")
			if err == nil {
				k.process = restarted
			}
			return err
		})},
	} {
		began := time.Now()
		peak, err := chore.job()
		if err != nil {
			return err
		}
		note(chore.work, fmt.Sprintf("%d deliveries stored: %.2f s, peak %d MiB", deliveries, time.Since(began).Seconds(), peak))
	}
	return nil
}
