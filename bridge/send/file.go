package send

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/bridge"
	"sluice/connectors"
	"sluice/spool"
)

const (
	// MaxFileBytes bounds a file.
	MaxFileBytes = 64 << 20
	// MaxFileRecords bounds the records in it.
	MaxFileRecords = 500_000
	// maxListed bounds the refusals that a result lists.
	maxListed = 100
	// readAhead is how many records wait for the destination, beside those in its batches.
	readAhead = 4096
)

// Parcel is records that are known to be well formed. It must be closed.
type Parcel struct {
	// HasHeaders is set if any of them has.
	HasHeaders bool
	Close      func()

	count int
	feed  func(context.Context, chan<- connectors.Record) error
}

// One makes a parcel of a record, as its line 1.
func One(record connectors.Record) *Parcel {
	record.Offset = 1
	return &Parcel{HasHeaders: len(record.Headers) > 0, Close: func() {}, count: 1, feed: func(_ context.Context, records chan<- connectors.Record) error {
		records <- record
		return nil
	}}
}

// File returns all of a file's records, or else its first fault. They wait on disk.
func (in Input) File(r io.Reader) (*Parcel, error) {
	p := &Parcel{}
	file, err := spool.Check(r, func(r io.Reader) error {
		err := in.scan(r, p.admit)
		if err == nil && p.count == 0 {
			return errors.New("the file has no records")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	in.checked = true
	p.Close, p.feed = file.Close, func(ctx context.Context, records chan<- connectors.Record) error {
		return in.Read(ctx, file.Reader(), records, func(int64, string) {})
	}
	return p, nil
}

func (p *Parcel) admit(record connectors.Record, fault error) error {
	if fault != nil {
		return fmt.Errorf("line %d: %w", record.Offset, fault)
	}
	if p.count++; p.count > MaxFileRecords {
		return fmt.Errorf("the file has more than %d records: split it, or use sluice put", MaxFileRecords)
	}
	p.HasHeaders = p.HasHeaders || len(record.Headers) > 0
	return nil
}

// Result is what became of some records.
type Result struct {
	Sent    int64 `json:"sent"`
	Refused int64 `json:"refused"`
	// Refusals are up to 100 of those that the destination rejected.
	Refusals []Refusal `json:"refusals"`
}

// Refusal says why the record of a line was rejected.
type Refusal struct {
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
}

// Send writes the records as bridge.Put does. With an error, the result says how far it came.
func (p *Parcel) Send(ctx context.Context, dir connectors.Directory, to connectors.Address, format connectors.Format) (Result, error) {
	records := make(chan connectors.Record, min(p.count, readAhead))
	feeding, stop := context.WithCancel(ctx)
	var feeder errgroup.Group
	feeder.Go(func() error {
		defer close(records)
		return p.feed(feeding, records)
	})
	result := Result{Refusals: []Refusal{}}
	sent, err := bridge.Put(ctx, dir, bridge.PutOptions{To: to, Format: format, Refused: func(r connectors.Record, reason string) {
		if result.Refused++; result.Refused <= maxListed {
			result.Refusals = append(result.Refusals, Refusal{r.Offset, reason})
		}
	}}, records)
	stop()
	err = cmp.Or(err, feeder.Wait())
	slices.SortFunc(result.Refusals, func(a, b Refusal) int { return cmp.Compare(a.Line, b.Line) })
	if result.Sent = sent; err != nil && sent > 0 {
		err = fmt.Errorf("%d of %d records were sent, then: %w", sent, p.count, err)
	}
	return result, err
}
