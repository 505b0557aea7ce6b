package connectors

import "errors"

// Class says what to do about an error.
type Class int

// The classes of error.
const (
	// ClassUnknown is retried, and the record may have been written: a time-out,
	// a lost reply, or any error that nobody classified.
	ClassUnknown Class = iota
	// ClassRetry is retried, and the record was not written: throttling, or a
	// refused connection.
	ClassRetry
	// ClassReject means that this record can never go.
	ClassReject
	// ClassBlocked means that nothing can go until someone mends credentials,
	// permissions or a missing destination.
	ClassBlocked
)

// Causes of rejection. Dead letters are grouped by them.
const (
	CauseTooLarge  = "too large"
	CauseTombstone = "tombstone"
	CauseInvalid   = "refused by the destination"
)

var (
	// ErrDeferred answers an entry that was not attempted. It is sent again at
	// once, and is not a failure.
	ErrDeferred = Retry(errors.New("deferred to a later write"))
	// ErrReplaced means that a source is not the one that the checkpoint is for.
	ErrReplaced = errors.New("the source was replaced")
	// ErrMissing matches a service's answer that a topic, stream or queue does not exist.
	ErrMissing = errors.New("it does not exist")
	// ErrDenied matches an answer of AWS that it knows the caller, whose policy does not allow the call.
	ErrDenied = errors.New("access is denied")
	// ErrUnwritten matches, beside ErrMissing, the lack of what a first write makes by itself.
	ErrUnwritten = errors.New("nothing has been written to it")
	// ErrReadOnly matches the refusal of a change by a read-only connection.
	ErrReadOnly = errors.New("read-only")
)

type classified struct {
	error
	class Class
	cause string
}

func (c *classified) Unwrap() error { return c.error }

// Retry marks err as passing, with nothing written.
func Retry(err error) error { return &classified{error: err, class: ClassRetry} }

// Blocked marks err as one that stops the whole route. Its text should name the
// fix, such as the permission that is missing.
func Blocked(err error) error { return &classified{error: err, class: ClassBlocked} }

// Reject marks err as final for one record. The cause is a short phrase with no
// ids or numbers; err gives the particulars.
func Reject(cause string, err error) error {
	return &classified{error: err, class: ClassReject, cause: cause}
}

// ClassOf returns the outermost class in err's chain.
func ClassOf(err error) Class {
	if c, ok := errors.AsType[*classified](err); ok {
		return c.class
	}
	return ClassUnknown
}

// CauseOf returns the cause that Reject was given.
func CauseOf(err error) string {
	if c, ok := errors.AsType[*classified](err); ok {
		return c.cause
	}
	return ""
}

// NothingWritten classes an error that came before any write: what would be of
// unknown outcome is only to be retried.
func NothingWritten(err error) error {
	if err != nil && ClassOf(err) == ClassUnknown {
		return Retry(err)
	}
	return err
}
