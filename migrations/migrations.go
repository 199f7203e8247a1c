// Package migrations embeds the SQL that builds Kurier's schema, in goose's format.
package migrations

import "embed"

// FS holds the numbered migrations.
//
//go:embed *.sql
var FS embed.FS
