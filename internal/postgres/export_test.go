package postgres

import (
	"context"
	"io/fs"
)

var (
	OpenWithSilenceLimit = open
	ParseAddress         = parseAddress
)

func (db *DB) MigrateFrom(ctx context.Context, files fs.FS) error {
	return db.migrate(ctx, files, 1<<62)
}
