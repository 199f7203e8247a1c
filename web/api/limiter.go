package api

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/problem"
)

// limiter gives each organisation key a minute's calls, which it may spend at once and which come
// back evenly. It forgets full buckets, so it holds only the valid keys of the last two minutes.
type limiter struct {
	perMinute int // 0 means no limit

	mu      sync.Mutex
	buckets map[account.KeyID]*rate.Limiter
	sweptAt time.Time
}

func newLimiter(perMinute int) *limiter {
	return &limiter{perMinute: perMinute, buckets: map[account.KeyID]*rate.Limiter{}}
}

// take spends one of the key's calls, and says in the header what is left.
func (l *limiter) take(key account.KeyID, now time.Time, header http.Header) error {
	if l.perMinute <= 0 {
		return nil
	}
	allowed, left := l.spend(key, now)
	secondsUntil := func(calls int) int { return int(math.Ceil((float64(calls) - left) * 60 / float64(l.perMinute))) }
	untilFull := secondsUntil(l.perMinute)
	header.Set("RateLimit-Policy", fmt.Sprintf(`"key";q=%d;w=60`, l.perMinute))
	header.Set("RateLimit", fmt.Sprintf(`"key";r=%d;t=%d`, int(left), secondsUntil(int(left)+1)))
	header.Set("X-RateLimit-Limit", strconv.Itoa(l.perMinute))
	header.Set("X-RateLimit-Remaining", strconv.Itoa(int(left)))
	header.Set("X-RateLimit-Reset", strconv.FormatInt(now.Unix()+int64(untilFull), 10))
	if allowed {
		return nil
	}
	header.Set("Retry-After", strconv.Itoa(secondsUntil(1)))
	return problem.New(problem.Throttled, "api.rate_limited", "Limit", l.perMinute)
}

func (l *limiter) spend(key account.KeyID, now time.Time) (allowed bool, left float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.sweptAt) > time.Minute {
		l.sweptAt = now
		maps.DeleteFunc(l.buckets, func(_ account.KeyID, bucket *rate.Limiter) bool {
			return bucket.TokensAt(now) >= float64(l.perMinute)
		})
	}
	bucket := l.buckets[key]
	if bucket == nil {
		bucket = rate.NewLimiter(rate.Limit(l.perMinute)/60, l.perMinute)
		l.buckets[key] = bucket
	}
	allowed = bucket.AllowN(now, 1)
	return allowed, max(bucket.TokensAt(now), 0)
}
