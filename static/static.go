// Package static serves the dashboard's stylesheet, scripts and icons from inside the binary.
//
// htmx.min.js is htmx.org 4.0.2, and icons.svg is a selection from lucide-static 1.94.0. Their
// licences are in the folder licenses.
package static

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"sync"

	"github.com/klauspost/compress/gzhttp"
)

// Prefix starts every asset's URL.
const Prefix = "/static/"

//go:embed assets
var assets embed.FS

var urls = sync.OnceValue(func() map[string]string {
	byName := map[string]string{}
	files, _ := fs.Glob(assets, "assets/*") // The pattern is well formed.
	for _, file := range files {
		content, _ := assets.ReadFile(file) // Embedded files are always readable.
		sum := sha256.Sum256(content)
		byName[path.Base(file)] = fmt.Sprintf("%s%x/%s", Prefix, sum[:6], path.Base(file))
	}
	return byName
})

// URL returns the address of the named asset. It changes whenever the content does.
func URL(name string) string { return urls()[name] }

// Handler serves the addresses that [URL] returns.
func Handler() http.Handler {
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		current, found := urls()[name]
		if !found {
			http.NotFound(w, r)
			return
		}
		// During a rolling upgrade, a page from another process asks for another version. It gets
		// this one, but must not keep it under that address.
		if r.URL.Path == current {
			w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		} else {
			w.Header().Set("Cache-Control", "no-store")
		}
		http.ServeFileFS(w, r, assets, "assets/"+name)
	}))
}
