package dispatch_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
)

func TestScheduleAttemptByAttempt(t *testing.T) {
	t.Parallel()
	five := []time.Duration{5 * time.Second, 30 * time.Second, 5 * time.Minute, time.Hour}
	for name, test := range map[string]struct {
		options []apptest.Option
		waits   []time.Duration
	}{
		"default":       {waits: append(five[:4:4], 24*time.Hour)},
		"five attempts": {options: []apptest.Option{apptest.Schedule(five...)}, waits: five},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, receiver, _ := apptest.Acme(t, http.StatusInternalServerError, test.options...)
			id := s.SetStatus(t, "acme", "req_1", "approved")

			var dueTimes []time.Time
			for i, wait := range test.waits {
				row := s.Await(t, "acme", id, delivery.Failed, i+1)
				assert.InDelta(t, wait, row.NextAttemptAt.Sub(*row.LastAttemptAt), float64(wait)/10+1e3, "wait %d", i+1)
				dueTimes = append(dueTimes, *row.NextAttemptAt)
				s.DB.Advance(row.NextAttemptAt.Sub(s.DB.Now()) - 50*time.Millisecond)
			}
			row := s.Await(t, "acme", id, delivery.Exhausted, len(test.waits)+1)
			assert.Nil(t, row.NextAttemptAt)

			attempts, err := s.Deliveries.Attempts(t.Context(), row.Key)
			require.NoError(t, err)
			got := receiver.Got()
			require.Len(t, got, len(test.waits)+1)
			require.Len(t, attempts, len(got))
			for i, webhook := range got {
				assert.Equal(t, strconv.Itoa(i+1), webhook.Header.Get("X-Certivant-Attempt"))
				assert.Equal(t, id, webhook.EventID())
				assert.Equal(t, got[0].Body, webhook.Body)
				if i > 0 {
					assert.False(t, attempts[i].StartedAt.Before(dueTimes[i-1]), "attempt %d came early", i+1)
				}
			}
			lanes, err := s.Deliveries.Sweep(t.Context())
			require.NoError(t, err)
			assert.Empty(t, lanes, "nothing more is automatic")
		})
	}
}
