package kinesis

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"sluice/connectors"
	"sluice/connectors/envelope"
	"sluice/connectors/kinesis/kpl"
)

// lateness is how long after its stamp a record may still become readable.
const lateness = 30 * time.Second

// take turns a page into a batch, pushes it, and returns the bytes that it holds.
func (l *lane) take(ctx context.Context, p page) int {
	b := &connectors.Batch{Gap: l.expiry.judge(l, &p), Behind: p.behind}
	records, last := l.cut(ctx, &p)
	l.unpack(b, records)
	switch {
	case p.closed && len(records) == len(p.records):
		l.at.Closed, b.Behind, last = true, 0, true
	case p.idle():
		// Without a sequence number, this time is where a restart reads from.
		tip, _ := l.run.clock.bounds(p.asked)
		if l.at.Seq == "" {
			tip = tip.Add(-lateness)
		}
		l.advance(tip)
	}
	bytes := b.Bytes
	l.push(b, last)
	return bytes
}

func (l *lane) advance(t time.Time) {
	if t.After(l.at.Time) {
		l.at.Time = t
	}
}

func arrival(r *types.Record) time.Time { return aws.ToTime(r.ApproximateArrivalTimestamp) }

// cut drops the records that arrived after Until, and says whether the lane has
// reached that time.
func (l *lane) cut(ctx context.Context, p *page) (records []types.Record, reached bool) {
	r, n := l.run, len(p.records)
	if r.spec.Until.IsZero() {
		return p.records, false
	}
	if n == 0 {
		passed := r.found != nil || p.asked.After(r.spec.Until)
		return nil, p.idle() && passed && !l.sealed.Load()
	}
	sure, _ := r.clock.convert(r.spec.Until)
	_, possible := r.clock.bounds(r.spec.Until)
	if slices.ContainsFunc(p.records, func(rec types.Record) bool { return arrival(&rec).After(sure) && !arrival(&rec).After(possible) }) {
		r.settle.Do(func() { r.settleClock(ctx) }) // only now does a small skew matter
	}
	_, until := r.clock.convert(r.spec.Until)
	for n > 0 && arrival(&p.records[n-1]).After(until) {
		n--
	}
	return p.records[:n], n < len(p.records)
}

// unpack fills b with the records beyond the lane's position, and moves it.
func (l *lane) unpack(b *connectors.Batch, records []types.Record) {
	for len(records) > 0 && l.before(&records[0]) {
		records = records[1:]
	}
	if len(records) == 0 {
		return
	}
	b.Arrived, b.Records = arrival(&records[0]), recordSlab(len(records))
	size := 0
	for i := range records {
		size += len(aws.ToString(records[i].PartitionKey))
	}
	keys := make([]byte, 0, size)
	for i := range records {
		r := &records[i]
		whole := kpl.Record{Data: r.Data}
		if r.PartitionKey != nil {
			keys = append(keys[len(keys):], *r.PartitionKey...)
			whole.Key = slices.Clip(keys)
		}
		if l.inner = kpl.Parse(l.inner, r.Data); len(l.inner) == 0 {
			l.inner = append(l.inner, whole)
		}
		seq, first := aws.ToString(r.SequenceNumber), int64(0)
		if seq == l.at.Seq {
			first = l.at.Offset
		}
		for offset := first; offset < int64(len(l.inner)); offset++ {
			b.Records = append(b.Records, connectors.Record{Time: arrival(r), Seq: seq, Offset: offset})
			if l.searches() {
				b.Stamps = append(b.Stamps, arrival(r))
			}
			b.Bytes += l.restore(&b.Records[len(b.Records)-1], &l.inner[offset])
		}
		b.Bytes += len(seq)
		l.at.Seq, l.at.Offset = seq, max(first, int64(len(l.inner)))
		clear(l.inner)
	}
	l.advance(arrival(&records[len(records)-1]))
}

// before reports whether all of r lies before where the lane reads from.
func (l *lane) before(r *types.Record) bool {
	if l.at.Seq == "" {
		return arrival(r).Before(l.floor)
	}
	return connectors.Position{Seq: l.at.Seq}.Covers(&connectors.Record{Seq: aws.ToString(r.SequenceNumber)})
}

// restore undoes the sink's encodings into rec, and returns the memory it holds.
func (l *lane) restore(rec *connectors.Record, from *kpl.Record) int {
	held := connectors.RecordOverhead + len(from.Key) + len(from.Data)
	if inside, id, ok := envelope.Decode(from.Data); ok && !from.Verbatim {
		rec.Key, rec.Value, rec.Headers, rec.Time = inside.Key, inside.Value, inside.Headers, inside.Time
		if l.run.found != nil {
			l.run.found(id, rec)
		}
		return held + rec.Size()
	}
	rec.Key, rec.Value = restoreKey(from.Key), from.Data
	if rec.Value == nil {
		rec.Value = []byte{} // Kinesis has no tombstones
	}
	return held
}

// slabs holds the record slices of acknowledged batches, if they are large.
var slabs sync.Pool

const minSlab = 256

func recordSlab(n int) []connectors.Record {
	if n < minSlab {
		return make([]connectors.Record, 0, n)
	}
	if slab, ok := slabs.Get().(*[]connectors.Record); ok && n <= cap(*slab) && cap(*slab) <= 2*n {
		return *slab
	}
	return make([]connectors.Record, 0, n+n/8)
}

func recycle(records []connectors.Record) {
	if len(records) >= minSlab {
		clear(records)
		slabs.Put(new(records[:0]))
	}
}
