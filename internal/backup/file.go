// Package backup copies an installation's data into a file, and from there into an empty database.
//
// A file is a signature and then a zstd stream of gob values: a header, and chunks of rows in
// PostgreSQL's text form. It holds no schema: a restore builds that from the migrations. So it needs
// no PostgreSQL program, and fits any version of the server.
package backup

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/kurier/kurier/internal/postgres"
)

const (
	signature = "Kurier backup\n"
	// null stands for NULL. No text of PostgreSQL's can equal it.
	null = "\x00"
)

// Header describes a backup.
type Header struct {
	SchemaVersion int64
	TakenAt       time.Time
	KeyCheck      []byte // tells which encryption key the secrets need
	NextPosition  int64  // above the position of every row
	Sequences     []sequence
}

type sequence struct {
	Name string `db:"name"`
	Last int64  `db:"last"`
}

// chunk is some rows of a table. One with no table ends the file.
type chunk struct {
	Table table
	Rows  [][]string
}

// File is a backup that is whole, and that this version of Kurier can restore.
type File struct {
	Header
	file *os.File
}

// Open reads a backup through to its end, to check it. The caller closes it.
func Open(ctx context.Context, path string) (*File, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{file: opened}
	if !isSigned(opened) {
		err = fmt.Errorf("%s is not a backup of Kurier", path)
	} else {
		err = f.read(func(chunk) error { return ctx.Err() })
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Close releases the file.
func (f *File) Close() error { return f.file.Close() }

func isSigned(file io.ReaderAt) bool {
	start := make([]byte, len(signature))
	_, err := file.ReadAt(start, 0)
	return err == nil && string(start) == signature
}

// read sets the header, and passes on each chunk.
func (f *File) read(take func(chunk) error) error {
	damaged := func(cause error) error {
		return fmt.Errorf("the backup %s is truncated or damaged: %w", f.file.Name(), cause)
	}
	stream, err := zstd.NewReader(io.NewSectionReader(f.file, int64(len(signature)), math.MaxInt64))
	if err != nil {
		return damaged(err)
	}
	defer stream.Close()
	decoder := gob.NewDecoder(stream)
	if err := decoder.Decode(&f.Header); err != nil {
		return damaged(err)
	}
	if latest := postgres.LatestVersion(); f.SchemaVersion > latest {
		return fmt.Errorf("the backup %s has schema version %d, and this Kurier knows only up to %d: restore it with a newer Kurier",
			f.file.Name(), f.SchemaVersion, latest)
	}
	for {
		var next chunk
		if err := decoder.Decode(&next); err != nil {
			return damaged(err)
		}
		if next.Table.Name == "" {
			break
		}
		if err := take(next); err != nil {
			return err
		}
	}
	if _, err := io.Copy(io.Discard, stream); err != nil { // The checksum comes last.
		return damaged(err)
	}
	return nil
}
