package postgres

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq/oid"
)

const (
	arrayHeaderSize = 20
	epoch2000Micros = 946_684_800_000_000
	nullLength      = 1<<32 - 1
)

// Arrays passes many rows to one statement as one array a column, for unnest. It writes
// PostgreSQL's binary form, as the driver's text form doubles bytea and is slow to parse.
//
// Add each row's values in column order. The statement must cast each parameter to text[],
// bigint[], boolean[], timestamptz[] or bytea[], to match.
type Arrays struct {
	columns []column
	values  int
}

type column struct {
	encoded []byte
	// blobs follow what is encoded. They may be large, and so are copied once their total size is known.
	blobs [][]byte
}

// NewArrays returns arrays with no rows yet.
func NewArrays(columns int) *Arrays { return &Arrays{columns: make([]column, columns)} }

// Text adds a text.
func (a *Arrays) Text(value string) *Arrays {
	column := a.next(oid.T_text, uint32(len(value))) //nolint:gosec // Values are far below 4 GiB.
	*column = append(*column, value...)
	return a
}

// Int adds a bigint.
func (a *Arrays) Int(value int64) *Arrays { return a.word(oid.T_int8, value) }

// Bool adds a boolean.
func (a *Arrays) Bool(value bool) *Arrays {
	column, encoded := a.next(oid.T_bool, 1), byte(0)
	if value {
		encoded = 1
	}
	*column = append(*column, encoded)
	return a
}

// Time adds a timestamptz, or NULL for the zero time.
func (a *Arrays) Time(value time.Time) *Arrays {
	if value.IsZero() {
		a.next(oid.T_timestamptz, nullLength)
		return a
	}
	return a.word(oid.T_timestamptz, value.UnixMicro()-epoch2000Micros)
}

// Bytes adds a bytea, or NULL for nil. It keeps the slice.
func (a *Arrays) Bytes(value []byte) *Arrays {
	c := a.turn(oid.T_bytea)
	c.blobs = append(c.blobs, value)
	return a
}

// Rows returns how many rows were added.
func (a *Arrays) Rows() int { return a.values / len(a.columns) }

// Args returns the columns as a statement's first parameters, followed by the rest. The driver
// copies its message whenever that outgrows its buffer, so the largest column should come last.
func (a *Arrays) Args(rest ...any) []any {
	args := make([]any, 0, len(a.columns)+len(rest))
	for _, c := range a.columns {
		args = append(args, c.argument(a.Rows()))
	}
	return append(args, rest...)
}

//nolint:gosec // A batch is small, and its values are far below 4 GiB.
func (c column) argument(rows int) any {
	if rows == 0 {
		return "{}"
	}
	size := 0
	for _, blob := range c.blobs {
		size += 4 + len(blob)
	}
	array := slices.Grow(c.encoded, size)
	binary.BigEndian.PutUint32(array[12:], uint32(rows))
	for _, blob := range c.blobs {
		length := uint32(len(blob))
		if blob == nil {
			length = nullLength
		}
		array = append(binary.BigEndian.AppendUint32(array, length), blob...)
	}
	return array
}

// Step is a statement with the rows that it is for.
type Step struct {
	statement string
	rows      *Arrays
}

// For returns the step that passes the arrays to the statement.
func (a *Arrays) For(statement string) Step { return Step{statement: statement, rows: a} }

// ExecEach runs the steps in order, leaving out those with no rows.
func ExecEach(ctx context.Context, tx *sqlx.Tx, steps ...Step) error {
	for _, step := range steps {
		if step.rows.Rows() == 0 {
			continue
		}
		if _, err := tx.ExecContext(ctx, step.statement, step.rows.Args()...); err != nil {
			return err
		}
	}
	return nil
}

func (a *Arrays) word(element oid.Oid, value int64) *Arrays {
	column := a.next(element, 8)
	*column = binary.BigEndian.AppendUint64(*column, uint64(value)) //nolint:gosec // Two's complement is the wire format.
	return a
}

// next begins a value in the column whose turn it is.
func (a *Arrays) next(element oid.Oid, length uint32) *[]byte {
	c := a.turn(element)
	if length != nullLength && cap(c.encoded)-len(c.encoded) < int(length)+4 {
		c.encoded = slices.Grow(c.encoded, len(c.encoded)+int(length)+4) // append grows a large slice by only a quarter.
	}
	c.encoded = binary.BigEndian.AppendUint32(c.encoded, length)
	return &c.encoded
}

func (a *Arrays) turn(element oid.Oid) *column {
	c := &a.columns[a.values%len(a.columns)]
	a.values++
	if c.encoded == nil {
		// One dimension, may hold NULLs, the element type, the length (set by Args), counted from 1.
		c.encoded = make([]byte, 0, 16*arrayHeaderSize)
		for _, field := range [...]uint32{1, 1, uint32(element), 0, 1} {
			c.encoded = binary.BigEndian.AppendUint32(c.encoded, field)
		}
	}
	return c
}
