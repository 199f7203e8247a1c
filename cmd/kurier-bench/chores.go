package main

import (
	"context"
	_ "embed"
	"fmt"
	"path/filepath"
	"time"
)

// chores times the jobs whose cost follows the data, at a usual size and at ten times that.
func (b *bench) chores(ctx context.Context) error {
	for _, deliveries := range []int{b.History / 100, b.History / 10} {
		w := workload{}
		err := b.withKurier(ctx, w, func(k *kurier) error {
			if err := k.storeHistory(ctx, w, deliveries); err != nil {
				return err
			}
			operator, err := k.signIn(ctx)
			if err != nil {
				return err
			}
			backup, window := filepath.Join(k.dir, "backup"), []string{"resend", "--org", "org0", "--from", "2000-01-01", "--to", "2100-01-01"}
			for _, chore := range []struct {
				work string
				run  func() error
			}{
				{"CSV export of half", func() error { return operator.get(ctx, logPath("org0")+".csv") }},
				{"Resend of a window, dry run", func() error { return k.run(ctx, "", append(window, "--dry-run")...) }},
				{"Backup", func() error { return k.run(ctx, "", "backup", backup) }},
				{"Restore", func() error {
					return k.run(ctx, "", "restore", backup, "--data-dir", filepath.Join(k.dir, "restored"), "--encryption-key", k.encryptionKey())
				}},
				{"Stop and start", func() (err error) {
					note("  peak memory", fmt.Sprintf("%d MiB", k.memory("VmHWM")))
					k.stop()
					k.process, err = startProcess(ctx, k.settings, k.binary, "serve")
					return err
				}},
			} {
				began := time.Now()
				if err := chore.run(); err != nil {
					return err
				}
				note(chore.work, fmt.Sprintf("%d deliveries stored: %.2f s", deliveries, time.Since(began).Seconds()))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
