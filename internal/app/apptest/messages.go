package apptest

import "github.com/kurier/kurier/internal/i18n"

// Many messages' IDs are put together at run time, so only showing them proves that they exist.
func init() { i18n.OnFault = func(err error) { panic(err) } }
