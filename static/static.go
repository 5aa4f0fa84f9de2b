// Package static holds the browser console as built from web/. It is committed, so that Go alone
// builds the product.
package static

import "embed"

// Files has the two pages, the licence notices, and assets whose names change with their content.
//
//go:embed index.html frame.html licenses.txt assets
var Files embed.FS
