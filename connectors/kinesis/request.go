package kinesis

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"sluice/connectors"
	"sluice/connectors/envelope"
	"sluice/connectors/kinesis/kpl"
)

var errTombstone = connectors.Reject(connectors.CauseTombstone,
	errors.New("a raw Kinesis record cannot be a tombstone: the envelope format carries them"))

// request is one PutRecords call in the making. Its memory is reused.
type request struct {
	sink    *sink
	records []types.PutRecordsRequestEntry
	held    [][]connectors.Entry // the entries in each record
	size    int

	keys    [maxRequestRecords]string
	keyText strings.Builder // one allocation for all the keys
	data    []byte          // envelopes and aggregates
	scratch []byte
}

var requests = sync.Pool{New: func() any { return new(request) }}

func newRequest(s *sink) *request {
	r := requests.Get().(*request)
	r.sink = s
	return r
}

func (r *request) release() {
	clear(r.records)
	clear(r.held)
	r.sink, r.records, r.held, r.data, r.size = nil, r.records[:0], r.held[:0], r.data[:0], 0
	r.keyText.Reset()
	requests.Put(r)
}

// pack makes records of the entries, and answers for those that it leaves out.
func (r *request) pack(ctx context.Context, entries []connectors.Entry) {
	r.keyText.Grow(touch(entries))
	for len(entries) > 0 {
		run := entries[:r.runLength(entries)]
		key := r.partitionKey(&run[0])
		data, n, err := r.encode(ctx, key, run)
		switch {
		case err != nil:
			run[0].Err = err
		case !r.add(key, data, run[:n]):
			answer(entries, connectors.ErrDeferred)
			return
		}
		if run[0].Key != nil {
			// A second record of the key could overtake the first.
			answer(run[n:], connectors.ErrDeferred)
			n = len(run)
		}
		entries = entries[n:]
	}
}

// touch returns the bytes in the entries' keys. The entries come from all over memory, and
// in these short loops the processor fetches many at once.
func touch(entries []connectors.Entry) (keyBytes int) {
	for i := range entries {
		keyBytes += len(entries[i].Key)
	}
	var sum byte
	for i := range entries {
		if key := entries[i].Key; len(key) > 0 {
			sum += key[0]
		}
		for value := entries[i].Value[:min(len(entries[i].Value), 512)]; len(value) > 0; value = value[min(len(value), 64):] {
			sum += value[0]
		}
	}
	runtime.KeepAlive(sum)
	return keyBytes
}

// runLength counts the leading entries that may share an aggregate.
func (r *request) runLength(entries []connectors.Entry) int {
	n, key := 1, entries[0].Key
	for r.sink.spec.Aggregate && n < len(entries) && bytes.Equal(entries[n].Key, key) && (entries[n].Key == nil) == (key == nil) {
		n++
	}
	return n
}

func (r *request) partitionKey(e *connectors.Entry) string {
	start := r.keyText.Len()
	r.scratch = appendPartitionKey(r.scratch[:0], e)
	r.keyText.Write(r.scratch)
	return r.keyText.String()[start:]
}

func (r *request) add(key string, data []byte, entries []connectors.Entry) bool {
	i := len(r.records)
	r.size += len(key) + len(data)
	if i == maxRequestRecords || i > 0 && r.size > maxRequestBytes {
		return false
	}
	r.keys[i] = key
	r.records = append(r.records, types.PutRecordsRequestEntry{PartitionKey: &r.keys[i], Data: data})
	r.held = append(r.held, entries)
	return true
}

// encode makes one record of the first n entries of a run. An error is the
// answer for the first alone.
func (r *request) encode(ctx context.Context, key string, run []connectors.Entry) (data []byte, n int, err error) {
	room := r.sink.known.Load().maxRecord - len(key)
	if len(run) > 1 {
		if data, n = r.aggregate(key, run, min(room, 2*runBytes)); n > 1 {
			return data, n, nil
		}
	}
	e, start := &run[0], len(r.data)
	switch {
	case r.sink.spec.Format == connectors.Envelope:
		r.data = envelope.Append(r.data, e, r.sink.spec.From)
		data = r.data[start:]
	case e.Value == nil:
		return nil, 1, errTombstone
	case isEnvelope(e.Value) || len(kpl.Parse(nil, e.Value)) > 0:
		// Readers would take this payload apart, and they unwrap only once.
		r.data = kpl.Finish(kpl.Add(kpl.Begin(r.data, key), e.Value, true), start)
		data = r.data[start:]
	default:
		data = e.Value
	}
	if len(data) > room {
		err = r.sink.checkSize(ctx, len(key)+len(data))
	}
	return data, 1, err
}

// aggregate packs as many entries as fit in room, up to the first raw tombstone.
func (r *request) aggregate(key string, run []connectors.Entry, room int) (data []byte, n int) {
	start := len(r.data)
	r.data = kpl.Begin(r.data, key)
	for ; n < len(run) && run[n].Size() < room; n++ {
		payload, verbatim := run[n].Value, false
		if r.sink.spec.Format == connectors.Envelope {
			r.scratch = envelope.Append(r.scratch[:0], &run[n], r.sink.spec.From)
			payload = r.scratch
		} else {
			verbatim = isEnvelope(payload)
		}
		grown := kpl.Add(r.data, payload, verbatim)
		if payload == nil || len(grown)-start+kpl.TrailerSize > room {
			break
		}
		r.data = grown
	}
	r.data = kpl.Finish(r.data, start)
	return r.data[start:], n
}

func isEnvelope(data []byte) bool {
	_, _, ok := envelope.Decode(data)
	return ok
}

// checkSize rejects a record only by a recent limit, since it may have been raised.
func (s *sink) checkSize(ctx context.Context, size int) error {
	info, err := s.describe(ctx, s.timing.sizeCheck)
	if err != nil || size <= info.maxRecord {
		return err
	}
	return connectors.Reject(connectors.CauseTooLarge,
		fmt.Errorf("the record has %d bytes with its partition key, and stream %s takes %d", size, s.name, info.maxRecord))
}
