package web

import (
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"
)

// download starts the reply at its first byte, so that an error before it can still
// be answered as one.
type download struct {
	w           http.ResponseWriter
	name, media string
	started     bool
}

func (d *download) Write(p []byte) (int, error) {
	if !d.started {
		d.started = true
		d.w.Header().Set("Content-Type", d.media)
		d.w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", d.name))
	}
	return d.w.Write(p)
}

// finish ends a download, with the error that cut it short if there is one.
func (s *server) finish(d *download, r *http.Request, err error) {
	switch {
	case err == nil:
		_, _ = d.Write(nil) // an empty export is still a file
	case !d.started:
		s.fail(d.w, r, err)
	default:
		s.Log.Warn("export cut short", "error", err)
		panic(http.ErrAbortHandler) // so that the client does not take a part for the whole
	}
}

// spreadsheetSafe keeps a cell of a CSV file from being read as a formula.
func spreadsheetSafe(cell string) string {
	if startsWithAny(cell, "\t\r\n") || startsWithAny(strings.TrimLeftFunc(cell, unicode.IsSpace), "=+-@＝＋－＠") {
		return "'" + cell
	}
	return cell
}

func startsWithAny(text, chars string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return strings.ContainsRune(chars, first)
}
