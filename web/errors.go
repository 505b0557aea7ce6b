package web

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"sluice/bridge"
	"sluice/bridge/access"
	"sluice/bridge/config"
	"sluice/bridge/expr"
	"sluice/bridge/inbox"
	"sluice/bridge/replay"
	"sluice/bridge/search"
	"sluice/bridge/setup"
	"sluice/connectors"
	"sluice/store"
	"sluice/views"
)

// ErrorReply is the body of every failed API call.
type ErrorReply struct {
	Error *Error `json:"error"`
}

// Error says why a request failed.
type Error struct {
	// Status repeats the HTTP status.
	Status int  `json:"status"`
	Code   Code `json:"code"`
	// Message names the cause for a person. Its wording may change.
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Code is a kind of error, for programs.
type Code string

// The codes of errors.
const (
	CodeInvalid      Code = "invalid"
	CodeUnauthorized Code = "unauthorized"
	CodeForbidden    Code = "forbidden"
	CodeNotFound     Code = "not_found"
	CodeMethod       Code = "method_not_allowed"
	// CodeState means that the action does not fit the state of its bridge, queue or replay.
	CodeState    Code = "wrong_state"
	CodeTooLarge Code = "too_large"
	// CodeRefused means that a replay is well formed, and cannot go as it stands.
	CodeRefused Code = "refused"
	CodeBusy    Code = "busy"
	// CodeFull means that the store holds as many unresolved dead letters as it may.
	CodeFull Code = "full"
	// CodeBroker means that a connection cannot be reached, or refused.
	CodeBroker Code = "broker"
	// CodeDatabase means that Sluice's own database is out of reach.
	CodeDatabase Code = "database"
	CodeInternal Code = "internal"
)

var (
	errNoRoute = notFound("there is nothing at this address")
	errBusy    = &Error{http.StatusServiceUnavailable, CodeBusy, fmt.Sprintf("%d pages are being kept live, which is the limit: close some", MaxStreams)}
	// errDatabase leaves the address to the log, since nobody can be signed in meanwhile.
	errDatabase = &Error{http.StatusServiceUnavailable, CodeDatabase, "Sluice cannot reach its database, so bridges and replays wait, and lose nothing. " +
		"They go on by themselves when it is back. Check PostgreSQL and the network to it: Sluice's log has the error"}
	errMethod = &Error{http.StatusMethodNotAllowed, CodeMethod, "this address does not take that method: read with GET, act with POST, or see /api/v1/openapi.json"}
)

func invalid(format string, args ...any) *Error {
	return &Error{http.StatusBadRequest, CodeInvalid, fmt.Sprintf(format, args...)}
}

func forbidden(format string, args ...any) *Error {
	return &Error{http.StatusForbidden, CodeForbidden, fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) *Error {
	return &Error{http.StatusNotFound, CodeNotFound, fmt.Sprintf(format, args...)}
}

func (s *server) classify(r *http.Request, err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if e, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &Error{http.StatusRequestEntityTooLarge, CodeTooLarge, fmt.Sprintf("the body is too large: this address takes %d KiB", e.Limit>>10)}
	}
	_, badLine := errors.AsType[*inbox.LineError](err)
	_, badExpression := errors.AsType[*expr.Error](err)
	_, badField := errors.AsType[*config.FieldError](err)
	_, badFile := errors.AsType[*config.Error](err)
	switch {
	case badField, badFile, errors.Is(err, access.ErrInvalid), errors.Is(err, search.ErrInvalid):
		return invalid("%v", err)
	case errors.Is(err, connectors.ErrReadOnly), errors.Is(err, access.ErrForbidden):
		return forbidden("%v", err)
	case errors.Is(err, access.ErrUnknown):
		return &Error{http.StatusUnauthorized, CodeUnauthorized, err.Error()}
	case errors.Is(err, access.ErrTooMany), errors.Is(err, search.ErrBusy):
		return &Error{http.StatusTooManyRequests, CodeBusy, err.Error()}
	case errors.Is(err, setup.ErrNotFound), errors.Is(err, connectors.ErrMissing), errors.Is(err, search.ErrExpired):
		return notFound("%v", err)
	case errors.Is(err, setup.ErrConflict):
		return &Error{http.StatusConflict, CodeState, strings.TrimPrefix(err.Error(), setup.ErrConflict.Error()+": ")}
	case errors.Is(err, replay.ErrRefused):
		return &Error{http.StatusUnprocessableEntity, CodeRefused, strings.TrimPrefix(err.Error(), replay.ErrRefused.Error()+": ")}
	case badLine, badExpression, errors.Is(err, inbox.ErrMode):
		return invalid("%v", err)
	case errors.Is(err, bridge.ErrNotFound), errors.Is(err, store.ErrNotFound), errors.Is(err, inbox.ErrUnknownQueue):
		return notFound("%v", err)
	case errors.Is(err, bridge.ErrState), errors.Is(err, inbox.ErrLoading), errors.Is(err, inbox.ErrRedriving), errors.Is(err, store.ErrStale):
		return &Error{http.StatusConflict, CodeState, err.Error()}
	case errors.Is(err, store.ErrFull):
		return &Error{http.StatusInsufficientStorage, CodeFull, err.Error()}
	case connectors.ClassOf(err) != connectors.ClassUnknown:
		return &Error{http.StatusBadGateway, CodeBroker, err.Error()}
	}
	if r.Context().Err() == nil {
		s.Log.Error("request failed", "method", r.Method, "path", r.URL.Path, "error", err)
		if store.IsShutOut(err) || s.storeIsDown(r.Context(), err) {
			return errDatabase
		}
	}
	return &Error{http.StatusInternalServerError, CodeInternal, err.Error()}
}

var problemTitles = map[Code]string{
	CodeInvalid:      "That request has a mistake",
	CodeNotFound:     "Not found",
	CodeMethod:       "That is not a page",
	CodeState:        "Nothing was changed",
	CodeTooLarge:     "That is too large",
	CodeRefused:      "Nothing was sent",
	CodeBusy:         "Too many pages are open",
	CodeFull:         "The store is full",
	CodeBroker:       "The connection did not answer as it should",
	CodeDatabase:     "The database is down",
	CodeForbidden:    "That is not allowed",
	CodeUnauthorized: "That does not sign you in",
	CodeInternal:     "That did not work",
}

// fail answers with a page, or with the API's error form where a program reads it.
func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	e := s.classify(r, err)
	if visitOf(r).failure = e; isAPI(r) || isStream(r) {
		writeJSON(w, e.Status, ErrorReply{e})
		return
	}
	page := views.Problem(s.fleet(), problemTitles[e.Code], e.Message)
	if form, ok := errors.AsType[formError](err); ok {
		page = form.page
	}
	s.show(w, r, e.Status, page)
}

// formError is a failure that is shown on its form's own page.
type formError struct {
	cause *Error
	page  *views.Page
}

func (e formError) Error() string { return e.cause.Message }
func (e formError) Unwrap() error { return e.cause }

// retype builds a page that has a form. With an error, the form states it and keeps
// what was typed, and the page comes back inside the error.
func (s *server) retype(r *http.Request, err error, form *views.Form, build func() *views.Page) (*views.Page, error) {
	if err == nil {
		return build(), nil
	}
	e := s.classify(r, err)
	form.Mistake = e.Message
	return nil, formError{e, build()}
}

func (s *server) refuse(err error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { s.fail(w, r, err) }
}
