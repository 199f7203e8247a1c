//go:build faults

package faults

import (
	"fmt"
	"net/http"
	"sync"
	"time"
)

const (
	publishers = 24
	// A round of jobs is four single events, a batch of twelve, and two requests that change twice.
	jobsPerRound, batchSize, eventsPerRound = 7, 12, 20
	publisherPatience                       = 2 * time.Second
)

// publish starts to publish events, at most so many a second. The channel is closed once all are accepted.
func (f *fleet) publish(events, rate int) <-chan struct{} {
	done, jobs := make(chan struct{}), make(chan int)
	var running sync.WaitGroup
	f.t.Cleanup(running.Wait)
	for first := range publishers {
		running.Go(func() {
			p := publisher{fleet: f, at: first}
			for job := range jobs {
				p.do(job)
			}
		})
	}
	go func() {
		ticks := time.Tick(time.Second * eventsPerRound / jobsPerRound / time.Duration(rate))
		for job := 0; job < events/eventsPerRound*jobsPerRound && f.t.Context().Err() == nil; job++ {
			<-ticks
			jobs <- job
		}
		close(jobs)
		running.Wait()
		close(done)
	}()
	return done
}

// publisher is a well-behaved platform: it repeats a call, with the same IDs and at the next
// process, until it gets a 2xx.
type publisher struct {
	*fleet
	at int
}

func (p *publisher) do(job int) {
	org, id := "/orgs/"+orgOf(job), fmt.Sprint("job", job)
	switch kind := job % jobsPerRound; {
	case kind < 4:
		p.insist(http.MethodPost, org+"/events", draft(id), id)
	case kind == 4:
		names, drafts := make([]string, batchSize), make([]object, batchSize)
		for i := range names {
			names[i] = fmt.Sprint(id, "-", i)
			drafts[i] = draft(names[i])
		}
		p.insist(http.MethodPost, org+"/events/batch", object{"events": drafts}, names...)
	default:
		for i, status := range []string{"review", "approved"} {
			change := object{"status": status, "occurred_at": time.Unix(int64(1e9+i), 0)}
			p.insist(http.MethodPut, org+"/kyc/requests/"+id, change, versionName(id, i+1))
		}
	}
}

func (p *publisher) insist(method, path string, body object, names ...string) {
	for ; p.t.Context().Err() == nil; p.at++ {
		to := callerOf(p.server(p.at))
		to.patience = publisherPatience
		answer := to.call(method, path, body)
		if answer.accepted() {
			p.mu.Lock()
			for _, name := range names {
				p.accepted[name] = true
			}
			p.mu.Unlock()
			return
		}
		if answer.status != 0 && answer.status != http.StatusServiceUnavailable {
			p.t.Errorf("%s %s: %d %s", method, path, answer.status, answer.body)
			return
		}
		p.repeats.Add(1)
		time.Sleep(100 * time.Millisecond)
	}
}

func (f *fleet) acceptedCount() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.accepted)
}

func finished(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
