package health

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/kurier/kurier/internal/delivery"
)

// SlowMedian is the median response time above which an endpoint gets a notice.
const SlowMedian = 500 * time.Millisecond

// Response times are counted in bins that each end 19 % above the one before, from 1 ms to 54 s.
// One ends at SlowMedian exactly, so that the notice is not an estimate.
const (
	binCount        = 64
	binsPerDoubling = 4
	slowBin         = 36
)

// classes lists the classes that a tally counts. Stored tallies depend on this order.
var classes = [...]delivery.Class{
	delivery.Class2xx, delivery.Class3xx, delivery.Class4xx, delivery.Class5xx, delivery.ClassTimeout, delivery.ClassNetwork,
}

// Tally counts attempts by class and by response time. Tallies add up without loss.
type Tally struct {
	counts [len(classes) + binCount]uint32
}

// Count returns how many attempts were of the class.
func (t Tally) Count(class delivery.Class) int {
	if at := slices.Index(classes[:], class); at >= 0 {
		return int(t.counts[at])
	}
	return 0
}

// Attempts returns how many attempts there were.
func (t Tally) Attempts() int { return sum(t.counts[:len(classes)]) }

// Succeeded returns how many attempts got a 2xx in time.
func (t Tally) Succeeded() int { return t.Count(delivery.Class2xx) }

// Failed returns how many attempts failed.
func (t Tally) Failed() int { return t.Attempts() - t.Succeeded() }

// HTTPErrors returns how many answers were 4xx or 5xx. Any calls for a notice.
func (t Tally) HTTPErrors() int { return t.Count(delivery.Class4xx) + t.Count(delivery.Class5xx) }

// Slow reports whether the median is above [SlowMedian], which calls for a notice.
func (t Tally) Slow() bool { return t.Median() > SlowMedian }

// Median estimates the median response time of answers and time-outs. It is 0 if there were none.
func (t Tally) Median() time.Duration { return t.percentile(50) }

// P95 is like [Tally.Median], for the 95th percentile.
func (t Tally) P95() time.Duration { return t.percentile(95) }

func (t *Tally) percentile(percent int) time.Duration {
	bins := t.counts[len(classes):]
	rank := (sum(bins)*percent + 99) / 100
	for bin, count := range bins {
		if rank > 0 && rank <= int(count) {
			position := float64(bin-1-slowBin) + (float64(rank)-0.5)/float64(count)
			return time.Duration(math.Ceil(float64(SlowMedian) * math.Exp2(position/binsPerDoubling)))
		}
		rank -= int(count)
	}
	return 0
}

// note takes no time from a failed connection, which would make a dead endpoint look quick.
func (t *Tally) note(class delivery.Class, took time.Duration) {
	if class == delivery.ClassNone {
		class = delivery.ClassNetwork
	}
	t.counts[slices.Index(classes[:], class)]++
	if class != delivery.ClassNetwork {
		bin := slowBin + math.Ceil(binsPerDoubling*math.Log2(float64(max(took, 1))/float64(SlowMedian)))
		t.counts[len(classes)+min(max(int(bin), 0), binCount-1)]++
	}
}

// encode writes each count that is not 0 after its position.
func (t *Tally) encode() []byte {
	encoded := make([]byte, 0, 16)
	for at, count := range t.counts {
		if count > 0 {
			encoded = binary.AppendUvarint(append(encoded, byte(at)), uint64(count))
		}
	}
	return encoded
}

// merge adds an encoded tally.
func (t *Tally) merge(encoded []byte) error {
	for len(encoded) > 0 {
		count, size := binary.Uvarint(encoded[1:])
		if size <= 0 || count > math.MaxUint32 || int(encoded[0]) >= len(t.counts) {
			return errors.New("a stored tally is malformed")
		}
		t.counts[encoded[0]] += uint32(count)
		encoded = encoded[1+size:]
	}
	return nil
}

func sum(counts []uint32) (total int) {
	for _, count := range counts {
		total += int(count)
	}
	return total
}
