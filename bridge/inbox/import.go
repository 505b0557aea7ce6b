package inbox

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice/recordjson"
	"sluice/spool"
	"sluice/store"
)

// MaxLine is the most bytes that a line of an import may have.
const MaxLine = 128 << 20

const (
	importBytes = 4 << 20
	// importedPrefix begins the holder of an imported letter. Under a bridge's own name it
	// would pass for a record that the bridge had parked, and recovery would skip that.
	importedPrefix = "imported/"
	// Different letters with one identity, as from two stores, get numbered holders, under
	// which each keeps its order. Past this many, each gets a holder of its own.
	numberedHolders = 8
)

// Imported counts the letters of a file, and those of them that were new.
type Imported struct {
	Letters int64 `json:"letters"`
	Added   int64 `json:"added"`
}

// LineError is a line that cannot be imported.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// Import reads what Export wrote, and adds the letters that the store does not have, as
// open and not queued. It checks the whole input first, keeping it in a temporary file:
// with a bad line it imports nothing, and returns a *LineError. If the store fails later,
// importing again adds the rest. An error from a vet refuses the whole input too.
func (in *Inbox) Import(ctx context.Context, r io.Reader, vets ...func(store.Kinship) error) (done Imported, err error) {
	file, err := spool.Check(r, func(r io.Reader) error { return in.check(ctx, r, vets) })
	if err != nil {
		return done, fmt.Errorf("nothing was imported: %w", err)
	}
	defer file.Close()
	if done, err = in.addChecked(ctx, file.Reader()); err != nil {
		return done, fmt.Errorf("import stopped after %d new letters, and can be repeated: %w", done.Added, err)
	}
	return done, nil
}

// addChecked reads each batch while the last is stored.
func (in *Inbox) addChecked(ctx context.Context, r io.Reader) (done Imported, err error) {
	storing, ctx := errgroup.WithContext(ctx)
	storing.SetLimit(1)
	err = readLetters(ctx, r, func(letters []store.DeadLetter) error {
		done.Letters += int64(len(letters))
		storing.Go(func() error {
			added, err := in.addImported(ctx, letters)
			done.Added += added
			return err
		})
		return nil
	})
	err = cmp.Or(storing.Wait(), err)
	return done, err
}

func (in *Inbox) check(ctx context.Context, r io.Reader, vets []func(store.Kinship) error) error {
	limits, n := in.opts.Store.Limits, int64(0)
	// A line is larger than its letter, which is what the store counts.
	bounded := &io.LimitedReader{R: r, N: 2*limits.Bytes + MaxLine}
	tooLarge := fmt.Errorf("%w: the file has more than its limit of %d letters or %d MiB", store.ErrFull, limits.Letters, limits.Bytes>>20)
	err := readLetters(ctx, bounded, func(letters []store.DeadLetter) error {
		if n += int64(len(letters)); n > limits.Letters {
			return tooLarge
		}
		for _, vet := range vets {
			for i := range letters {
				if err := vet(letters[i].Kinship); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if bounded.N == 0 {
		return tooLarge
	}
	return err
}

// CountExport checks every line as Import does, and returns the number of letters.
func CountExport(ctx context.Context, r io.Reader) (n int64, err error) {
	err = readLetters(ctx, r, func(letters []store.DeadLetter) error {
		n += int64(len(letters))
		return nil
	})
	return n, err
}

// readLetters gives each the letters of a file, a transaction's worth at a time.
func readLetters(ctx context.Context, r io.Reader, each func([]store.DeadLetter) error) error {
	// The transformer reads only 4 KiB at a time.
	lines := bufio.NewScanner(transform.NewReader(bufio.NewReaderSize(r, 256<<10), unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), MaxLine+len("\r\n"))
	lines.Split(longLines())
	var (
		letters []store.DeadLetter
		n, size int
	)
	for lines.Scan() && ctx.Err() == nil {
		n++
		// Files that were joined have a byte-order mark at each joint.
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(text) == 0 {
			continue
		}
		l, err := parseLine(text)
		if err != nil && lines.Err() != nil {
			return lines.Err() // the line was cut short
		} else if err != nil {
			return &LineError{n, err}
		}
		if letters, size = append(letters, l), size+len(text); len(letters) == storeAtOnce || size >= importBytes {
			if err := each(letters); err != nil {
				return err
			}
			letters, size = make([]store.DeadLetter, 0, len(letters)), 0
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return &LineError{n + 1, fmt.Errorf("longer than the limit of %d MiB", MaxLine>>20)}
	}
	if err := errors.Join(lines.Err(), ctx.Err()); err != nil {
		return err
	}
	return each(letters)
}

// longLines is bufio.ScanLines, which alone would search a long line from its start after
// each short read.
func longLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

func (in *Inbox) addImported(ctx context.Context, letters []store.DeadLetter) (added int64, err error) {
	for i := range letters {
		letters[i].Holder = firstHolder(letters[i].Holder)
	}
	for round := 1; ; round++ {
		if letters, err = in.withoutTwins(ctx, letters); err != nil || len(letters) == 0 || round > numberedHolders+1 {
			return added, err
		}
		for i := range letters {
			l, mark := &letters[i], strconv.Itoa(round)
			if round > numberedHolders {
				mark = fingerprint(l)
			}
			l.Holder = importedPrefix + mark + "/" + firstHolder(l.Holder)
		}
		n, err := in.opts.Store.Add(ctx, letters)
		if added += n; err != nil {
			return added, err
		}
		letters = slices.DeleteFunc(letters, func(l store.DeadLetter) bool { return l.ID != 0 })
	}
}

// firstHolder is the holder that a letter had before any import.
func firstHolder(holder string) string {
	if rest, ok := strings.CutPrefix(holder, importedPrefix); ok {
		_, holder, _ = strings.Cut(rest, "/")
	}
	return holder
}

// withoutTwins drops the letters that are stored under their identity with the same records.
func (in *Inbox) withoutTwins(ctx context.Context, letters []store.DeadLetter) ([]store.DeadLetter, error) {
	ids, err := in.opts.Store.Identify(ctx, letters)
	if err != nil {
		return nil, err
	}
	prints := map[int64]string{}
	err = in.opts.Store.Each(ctx, slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return id == 0 }), func(stored []store.DeadLetter) error {
		for i := range stored {
			prints[stored[i].ID] = fingerprint(&stored[i])
		}
		return nil
	})
	kept := letters[:0]
	for i := range letters {
		if ids[i] == 0 || prints[ids[i]] != fingerprint(&letters[i]) {
			kept = append(kept, letters[i])
		}
	}
	return kept, err
}

// fingerprint stands for what a replay of the letter would send.
func fingerprint(l *store.DeadLetter) string {
	text := recordjson.Append(nil, l.Lane, &l.Record)
	for i := range l.Parts {
		text = recordjson.Append(text, l.Parts[i].Lane, &l.Parts[i].Record)
	}
	sum := sha256.Sum256(append(text, l.Event...))
	return hex.EncodeToString(sum[:16])
}
