package web

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"sluice/connectors"
	"sluice/timetext"
)

const (
	defaultLimit = 50
	maxLimit     = 1000
)

// pathID reads the id in the request's path.
func pathID(r *http.Request) (int64, error) {
	text := chi.URLParam(r, "id")
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, notFound("an id is a number, not %.40q", text)
	}
	return id, nil
}

// streamRoute is the path of a stream's page, whose address pathAddress reads.
const streamRoute = "/streams/{kind}/{connection}/{stream}"

func pathAddress(r *http.Request) (connectors.Address, error) {
	a, err := connectors.ParseAddress(chi.URLParam(r, "kind") + "://" + chi.URLParam(r, "connection") + "/" + chi.URLParam(r, "stream"))
	if err != nil {
		return a, notFound("%v", err)
	}
	return a, nil
}

// readJSON takes an empty body as {}. The example shows the caller what is expected.
func readJSON(r *http.Request, body any, example string) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(body); err != nil && !errors.Is(err, io.EOF) {
		return unreadable(err, "the body must be JSON such as "+example)
	}
	if decoder.More() {
		return invalid("the body must be one JSON object, such as %s", example)
	}
	return nil
}

// unreadable blames the request, unless it is Sluice's own temporary file that failed.
func unreadable(err error, advice string) error {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	if _, ourDisk := errors.AsType[*fs.PathError](err); tooLarge || ourDisk {
		return err
	}
	return invalid("%s: %v", advice, err)
}

// fields reads a query string and a posted form, and keeps the first mistake.
type fields struct {
	url.Values
	err error
}

// fieldsOf counts a form that cannot be read whole as a mistake: without one of its
// filters it would select more than was meant.
func fieldsOf(r *http.Request) *fields {
	f := &fields{}
	if err := r.ParseForm(); err != nil {
		f.err = unreadable(err, "the parameters cannot be read")
	}
	f.Values = r.Form
	return f
}

func (f *fields) refuse(format string, args ...any) {
	if f.err == nil {
		f.err = invalid(format, args...)
	}
}

func (f *fields) text(name string) string { return strings.TrimSpace(f.Get(name)) }

func (f *fields) whole(name, text string, least, most int64) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		f.refuse("%s must be a whole number from %d to %d, not %.40q", name, least, most, text)
	}
	return n
}

// number is 0 if it is absent.
func (f *fields) number(name string) int64 {
	if f.text(name) == "" {
		return 0
	}
	return f.whole(name, f.text(name), 0, math.MaxInt64)
}

func (f *fields) ids(name string) (ids []int64) {
	for _, text := range f.Values[name] {
		ids = append(ids, f.whole(name, text, 1, math.MaxInt64))
	}
	return ids
}

func (f *fields) limit() int {
	if f.text("limit") == "" {
		return defaultLimit
	}
	return int(f.whole("limit", f.text("limit"), 1, maxLimit))
}

func (f *fields) rate() float64 {
	text := f.text("rate")
	rate, err := strconv.ParseFloat(text, 64)
	if text != "" && err != nil {
		f.refuse("the rate must be a number of records a second, not %.40q", text)
	}
	return rate
}

func (f *fields) address(name string) (a connectors.Address) {
	if err := a.UnmarshalText([]byte(f.text(name))); err != nil {
		f.refuse("%s: %v", name, err)
	}
	return a
}

// moment is zero if it is absent.
func (f *fields) moment(name string) time.Time {
	if f.text(name) == "" {
		return time.Time{}
	}
	t, err := timetext.Moment(f.text(name), time.Now())
	if err != nil {
		f.refuse("%s: %v", name, err)
	}
	return t
}
