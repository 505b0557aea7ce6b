// Package send turns lines of text into records, and sends files of them.
package send

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice/connectors"
	"sluice/recordjson"
)

// maxLine holds the largest record of any of the systems, even in base64.
const maxLine = 16 << 20

// anyJSON leaves what is inside a payload's strings and objects to its consumers.
var anyJSON = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// Input says how lines become records.
type Input struct {
	// JSON lines are whole records, in the form of package recordjson.
	JSON bool
	// JSONValues refuses a line that is not one JSON value.
	JSONValues bool
	// Key is every record's key, unless it is nil or Separator is set.
	Key []byte
	// Separator, if set, parts each line's key from its value.
	Separator string
	// Headers are added to every record.
	Headers []connectors.Header

	// checked is set for the second reading of a file.
	checked bool
}

// Read sends a record for each line that is not blank, as soon as the line ends,
// with the line's number as its Offset. A line that makes no record goes to
// refused, and the reading goes on. Read does not close the channel.
func (in Input) Read(ctx context.Context, r io.Reader, records chan<- connectors.Record, refused func(line int64, reason string)) error {
	return in.scan(r, func(record connectors.Record, fault error) error {
		if fault != nil {
			refused(record.Offset, fault.Error())
			return nil
		}
		select {
		case records <- record:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// scan calls each for every line that is not blank, until that fails. A line with a fault
// has only its Offset.
func (in Input) scan(r io.Reader, each func(record connectors.Record, fault error) error) error {
	scanner := bufio.NewScanner(decoded(r))
	scanner.Buffer(make([]byte, 64<<10), maxLine+len("\r\n"))
	line := int64(1)
	// A failed read leaves a line that is cut short.
	for ; scanner.Scan() && scanner.Err() == nil; line++ {
		text := scanner.Bytes()
		if in.JSON || in.JSONValues {
			// Files that were joined have a byte-order mark at each joint, and no JSON starts with one.
			text = bytes.TrimPrefix(text, []byte("\uFEFF"))
		}
		if len(bytes.Trim(text, " \t\r")) == 0 {
			continue
		}
		record, fault := in.parse(text)
		record.Offset = line
		if err := each(record, fault); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than the limit of %d MiB: nothing from there on was read", line, maxLine>>20)
	}
	if scanner.Err() != nil {
		return fmt.Errorf("read line %d: %w", line, scanner.Err())
	}
	return nil
}

// decoded follows a byte-order mark. Input that cannot start with one goes round
// the decoder, which would hold back a typed line of under three bytes.
func decoded(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	first, err := buffered.Peek(1)
	switch {
	case errors.Is(err, io.EOF):
		return bytes.NewReader(nil)
	case err != nil || first[0] < 0xef:
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

func (in Input) parse(line []byte) (r connectors.Record, err error) {
	switch {
	case in.JSON:
		r, err = recordjson.Parse(line)
	case bytes.IndexByte(line, '\r') >= 0:
		err = errors.New("a lone CR may be a line end or payload: end lines with LF or CRLF, or send the payload with --json")
	case in.JSONValues && !in.checked && !jsontext.Value(line).IsValid(anyJSON...):
		err = errors.New("it is not one JSON value: put each payload on a line of its own")
	case in.Separator != "":
		var found bool
		if r.Key, r.Value, found = bytes.Cut(bytes.Clone(line), []byte(in.Separator)); !found {
			err = fmt.Errorf("the key separator %q is missing", in.Separator)
		}
		if len(r.Key) == 0 {
			r.Key = nil
		}
	default:
		r.Key, r.Value = in.Key, bytes.Clone(line)
	}
	r.Headers = append(r.Headers, in.Headers...)
	return r, err
}
