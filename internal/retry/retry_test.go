package retry_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/retry"
)

func TestJitterIsUniformWithinTenPercent(t *testing.T) {
	t.Parallel()
	for i, base := range []time.Duration{5 * time.Second, 30 * time.Second, 5 * time.Minute, time.Hour, 24 * time.Hour} {
		var tenths [10]int
		for range 10_000 {
			wait, ok := retry.Default.Wait(i+1, 0)
			require.True(t, ok)
			require.True(t, wait >= base*9/10 && wait <= base*11/10, "%s for %s", wait, base)
			tenths[min((wait-base*9/10)/(base/50), 9)]++
		}
		for _, count := range tenths {
			assert.InDelta(t, 1000, count, 250, "around %s: %v", base, tenths) // eight standard deviations
		}
	}
}

func TestScheduleEnds(t *testing.T) {
	t.Parallel()
	for attempts, schedule := range map[int]retry.Schedule{6: retry.Default, 5: retry.Default[:4]} {
		_, ok := schedule.Wait(attempts-1, 0)
		assert.True(t, ok)
		_, ok = schedule.Wait(attempts, time.Hour)
		assert.False(t, ok, "Retry-After adds no attempt")
	}
}

func TestRetryAfterIsAFloorAfterJitter(t *testing.T) {
	t.Parallel()
	for range 200 {
		wait, _ := retry.Default.Wait(1, time.Minute)
		require.Equal(t, time.Minute, wait)
		wait, _ = retry.Default.Wait(1, 5*time.Second)
		require.GreaterOrEqual(t, wait, 5*time.Second)
		wait, _ = retry.Default.Wait(4, time.Second)
		require.GreaterOrEqual(t, wait, 54*time.Minute)
	}
	wait, _ := retry.Default.Wait(1, math.MaxInt64)
	assert.Equal(t, 24*time.Hour, wait)
}

var schedules = map[string]string{
	"5s,30s,5m,1h,24h":    "5s,30s,5m,1h,24h",
	"5 s , 30S; 5M ,1h,":  "5s,30s,5m,1h",
	"50ms,90s,1h30m,600s": "50ms,1m30s,1h30m,10m",
	"1.5s,10h,720h":       "1.5s,10h,720h",
}

func TestScheduleText(t *testing.T) {
	t.Parallel()
	for text, want := range schedules {
		var schedule retry.Schedule
		require.NoError(t, schedule.UnmarshalText([]byte(text)), text)
		assert.Equal(t, want, schedule.String())
	}
	for text, want := range map[string]string{
		"": "at least one", " , ": "at least one", "5s,soon": `"soon" is not a duration`, "30": "units", "1d": "units", "5s 30s": "commas",
		"0s": "between 1ms and 720h", "-5s": "between", "721h": "between", strings.Repeat("1s,", 51): "at most 50",
	} {
		schedule := retry.Schedule{time.Second}
		require.ErrorContains(t, schedule.UnmarshalText([]byte(text)), want)
		assert.Equal(t, retry.Schedule{time.Second}, schedule)
	}
}

var (
	now         = time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC)
	retryAfters = map[string]time.Duration{
		"120": 2 * time.Minute, " 007 ": 7 * time.Second, "0": 0,
		"86400": 24 * time.Hour, "86401": 24 * time.Hour, "9223372037": 24 * time.Hour, strings.Repeat("9", 60): 24 * time.Hour,

		"Sat, 02 Jan 2027 10:05:00 GMT":    5 * time.Minute,
		"Saturday, 02-Jan-27 10:05:00 GMT": 5 * time.Minute,
		"Sat Jan  2 10:05:00 2027":         5 * time.Minute,
		"Fri, 31 Dec 9999 23:59:59 GMT":    24 * time.Hour,
		"Sat, 02 Jan 2027 09:59:59 GMT":    0,
		"Mon, 01 Jan 0001 00:00:00 GMT":    0,

		"": 0, "-5": 0, "+5": 0, "1.5": 0, "1e3": 0, "0x10": 0, "1_0": 0, "1 2": 0, "5s": 0, "soon": 0, "١٢": 0, "2027-01-02T10:05:00Z": 0,
	}
)

func TestParseRetryAfter(t *testing.T) {
	t.Parallel()
	for header, want := range retryAfters {
		assert.Equal(t, want, retry.ParseRetryAfter(header, now.In(time.FixedZone("", 3600))), header)
	}
}

func FuzzParseRetryAfter(f *testing.F) {
	for seed := range retryAfters {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		wait := retry.ParseRetryAfter(header, now)
		assert.True(t, wait >= 0 && wait <= 24*time.Hour, wait)
	})
}

func FuzzSchedule(f *testing.F) {
	for seed := range schedules {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var schedule, again retry.Schedule
		if schedule.UnmarshalText([]byte(text)) != nil {
			return
		}
		require.NoError(t, again.UnmarshalText([]byte(schedule.String())))
		assert.Equal(t, schedule, again)
		wait, _ := schedule.Wait(len(schedule), 0)
		assert.Positive(t, wait)
	})
}
