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
	columns [][]byte
	values  int
}

// NewArrays returns arrays with no rows yet.
func NewArrays(columns int) *Arrays { return &Arrays{columns: make([][]byte, columns)} }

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

// Bytes adds a bytea, or NULL for nil.
func (a *Arrays) Bytes(value []byte) *Arrays {
	if value == nil {
		a.next(oid.T_bytea, nullLength)
		return a
	}
	column := a.next(oid.T_bytea, uint32(len(value))) //nolint:gosec // Values are far below 4 GiB.

	// Growing by a quarter, as append does, would leave four times the payloads as garbage.
	if len(value) > cap(*column)-len(*column) {
		*column = slices.Grow(*column, max(len(value), len(*column)))
	}
	*column = append(*column, value...)
	return a
}

// Rows returns how many rows were added.
func (a *Arrays) Rows() int { return a.values / len(a.columns) }

// Args returns the columns as a statement's first parameters, followed by the rest.
func (a *Arrays) Args(rest ...any) []any {
	args := make([]any, 0, len(a.columns)+len(rest))
	for _, column := range a.columns {
		if column == nil {
			args = append(args, "{}")
			continue
		}
		binary.BigEndian.PutUint32(column[12:], uint32(a.Rows())) //nolint:gosec // A batch is small.
		args = append(args, column)
	}
	return append(args, rest...)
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
	column := &a.columns[a.values%len(a.columns)]
	a.values++
	if room := cap(*column) - len(*column); *column != nil && length != nullLength && room < int(length)+4 {
		*column = slices.Grow(*column, 2*len(*column)+int(length)) // append grows a large slice by only a quarter.
	}
	if *column == nil {
		// One dimension, may hold NULLs, the element type, the length (set by Args), counted from 1.
		*column = make([]byte, 0, 16*arrayHeaderSize)
		for _, field := range [...]uint32{1, 1, uint32(element), 0, 1} {
			*column = binary.BigEndian.AppendUint32(*column, field)
		}
	}
	*column = binary.BigEndian.AppendUint32(*column, length)
	return column
}
