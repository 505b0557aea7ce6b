package kinesis

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"sluice/connectors"
	"sluice/connectors/awsconn"
)

const (
	maxRequestRecords = 500
	// maxRequestBytes is under the 5 MiB of servers that predate large records.
	maxRequestBytes = 5_000_000
	// maxWriteBytes still fits a request once it is in envelopes.
	maxWriteBytes = 3 << 20
	// runBytes is a quarter of what a shard takes in a second.
	runBytes = 256 << 10
)

type sink struct {
	*stream
	spec      connectors.SinkSpec
	tally     *connectors.Tally
	checkedAt atomic.Pointer[time.Time]
}

func (c *Connector) OpenSink(ctx context.Context, spec connectors.SinkSpec) (connectors.Sink, error) {
	stream, _, err := c.open(ctx, spec.Name, 0)
	if err != nil {
		return nil, err
	}
	s := &sink{stream: stream, spec: spec, tally: c.Tally(spec.Bridge, spec.Name)}
	s.checkedAt.Store(new(time.Now()))
	if err := s.checkOrder(ctx); err != nil {
		return nil, err
	}
	if spec.Format == connectors.Envelope {
		return auditor{s}, nil
	}
	return s, nil
}

func (s *sink) Limits() connectors.Limits {
	limits := connectors.Limits{Entries: maxRequestRecords, Bytes: maxWriteBytes, Calls: 32, NeedsID: s.spec.Format == connectors.Envelope, KeylessNeedsID: true}
	if s.spec.Aggregate {
		limits.RunBytes = runBytes
	}
	return limits
}

func (s *sink) Close() error { return nil }

func (s *sink) Write(ctx context.Context, entries []connectors.Entry) error {
	ctx, cancel := context.WithTimeout(ctx, s.timing.write)
	defer cancel()
	if err := s.checkOrder(ctx); err != nil {
		return err
	}
	s.write(ctx, entries)
	blame(entries)
	return nil
}

var aboutRecord = regexp.MustCompile(`(?i)records\.\d|\brecord\b|partition ?key|hash ?key`)

// blame rejects the entries that were invalid alone, if the stream took another or
// the complaint is about a record. Kinesis has the same codes for a bad setting,
// which would turn every record into a dead letter.
func blame(entries []connectors.Entry) {
	taken := slices.ContainsFunc(entries, func(e connectors.Entry) bool { return e.Err == nil })
	for i := range entries {
		if err := entries[i].Err; err != nil && isInvalid(err) && (taken || aboutRecord.MatchString(awsconn.Detail(err))) {
			entries[i].Err = connectors.Reject(connectors.CauseInvalid, err)
		}
	}
}

func (s *sink) Check(ctx context.Context, e connectors.Entry) error {
	r := newRequest(s)
	defer r.release()
	entries := []connectors.Entry{e}
	if r.pack(ctx, entries); connectors.ClassOf(entries[0].Err) == connectors.ClassReject {
		return entries[0].Err
	}
	return nil
}

// checkOrder refuses a stream that would break the promised order. Now and then
// one caller reads the summary again; if that fails, the last one stands.
func (s *sink) checkOrder(ctx context.Context) error {
	if at := s.checkedAt.Load(); time.Since(*at) > s.timing.check && s.checkedAt.CompareAndSwap(at, new(time.Now())) {
		_, _ = s.describe(ctx, s.timing.check/2)
	}
	if s.spec.Ordered && s.known.Load().ignoresKeys {
		return connectors.Blocked(fmt.Errorf("stream %s ignores partition keys (its RecordDistributionStrategy is AUTO), so it cannot keep a key's order: "+
			"set `order: none` on the bridge, or switch the stream to USER_PARTITION_KEY", s.name))
	}
	return nil
}

func (s *sink) write(ctx context.Context, entries []connectors.Entry) {
	r := newRequest(s)
	defer r.release()
	r.pack(ctx, entries)
	if len(r.records) > 0 {
		s.put(ctx, r.records, r.held)
	}
}

// put sends records and answers for the entries that each holds. Kinesis refuses
// a whole call for one invalid record, so such a call is halved until that record
// stands alone.
func (s *sink) put(ctx context.Context, records []types.PutRecordsRequestEntry, held [][]connectors.Entry) {
	out, err := s.client.PutRecords(ctx, &kinesis.PutRecordsInput{StreamName: &s.name, Records: records})
	if err == nil && len(out.Records) != len(records) {
		err = fmt.Errorf("%d answers for %d records", len(out.Records), len(records))
	}
	switch {
	case err == nil:
		answerEach(held, out.Records)
		s.tally.Add(usage(records, held))
	case !isInvalid(err) && !awsconn.Oversized(err):
		err = putFailed(err)
		for _, entries := range held {
			answer(entries, err)
		}
	case len(records) > 1:
		half := len(records) / 2
		s.put(ctx, records[:half], held[:half])
		s.put(ctx, records[half:], held[half:])
	case len(held[0]) > 1:
		s.write(ctx, held[0][:1])
		answer(held[0][1:], connectors.ErrDeferred)
	case awsconn.Oversized(err):
		answer(held[0], connectors.Reject(connectors.CauseTooLarge, putFailed(err)))
	default:
		answer(held[0], putFailed(err))
	}
}

func usage(records []types.PutRecordsRequestEntry, held [][]connectors.Entry) connectors.Usage {
	u := connectors.Usage{Parcels: int64(len(records))}
	for i := range records {
		u.Records += int64(len(held[i]))
		u.Bytes += int64(len(records[i].Data) + len(aws.ToString(records[i].PartitionKey)))
	}
	return u
}

func answerEach(held [][]connectors.Entry, results []types.PutRecordsResultEntry) {
	var code string
	var err error // shared by neighbours that failed alike
	for i, result := range results {
		if aws.ToString(result.ErrorCode) == "" {
			continue
		}
		if *result.ErrorCode != code {
			code = *result.ErrorCode
			err = putFailed(awsconn.EntryError(code, aws.ToString(result.ErrorMessage)))
		}
		answer(held[i], err)
	}
}

func answer(entries []connectors.Entry, err error) {
	for i := range entries {
		entries[i].Err = err
	}
}

func putFailed(err error) error { return fmt.Errorf("put records: %w", failed("PutRecords", err)) }
