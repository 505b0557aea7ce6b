package kinesis

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"sluice/connectors"
	"sluice/connectors/awsconn"
)

const (
	maxPageRecords = 10_000
	// A shard is polled each idlePoll after idlePages in a row found nothing.
	idlePoll  = time.Second
	idlePages = 3
	// A search that goes on after tipPages in a row left nothing behind is a live tail.
	tipPages = 2
	// idleBytes is reserved for a page that is expected to be empty.
	idleBytes = 1 << 10
	// Until a page shows better, a record is taken to hold guessedRecordBytes, and a
	// reply guessedSwell times its length.
	guessedRecordBytes = 16 << 10
	guessedSwell       = 2
	// firstSearchPage is how many records a search asks for before it knows their size.
	firstSearchPage = 256
)

// poller is the feed that calls GetRecords.
type poller struct {
	*lane
	limiter  *limiter
	iterator *string

	asked       time.Time
	idle, atTip int     // pages in a row
	recordBytes int     // held for each record of the last page
	swell       float64 // held for each byte of the last reply
	expected    int     // held by the next page, unless it is full
	backlog     bool
	searchPage  int // the most records that a search reads at once
}

func newPoller(l *lane) *poller {
	return &poller{
		lane: l, limiter: l.run.limiter(l.shard),
		recordBytes: guessedRecordBytes, swell: guessedSwell, expected: l.run.in.Window() / 32, searchPage: firstSearchPage,
	}
}

func (p *poller) reset() { p.iterator = nil }

func (p *poller) read(ctx context.Context, take func(page) int) error {
	if err := p.await(ctx); err != nil {
		return err
	}
	// The window grows by what is read, and three reads a second of a quarter each
	// would take long to widen it: a stream of few shards reads more at a time.
	aim := p.run.in.Window() / min(max(p.run.known.Load().openShards, 1), 4)
	limit := min(max(aim/p.recordBytes, 1), maxPageRecords)
	if p.searches() {
		limit = min(limit, p.searchPage)
	}
	if p.backlog {
		p.expected = limit * p.recordBytes
	}
	room := reservation{in: p.run.in}
	defer room.close()
	if err := room.resize(ctx, max(p.expected, idleBytes)); err != nil {
		return err
	}
	// The waits may have been long enough for records to expire.
	if p.expiry.doubt(p.lane) {
		p.reset()
		return nil
	}
	out, length, err := p.get(ctx, limit, &room)
	if isThrottled(err) {
		p.limiter.yield()
		return err
	} else if err != nil {
		p.reset()
		return err
	}
	p.iterator = out.NextShardIterator
	got := page{records: out.Records, behind: millis(out.MillisBehindLatest), closed: p.iterator == nil, asked: p.asked}
	bytes := 0
	for i := range out.Records {
		bytes += len(out.Records[i].Data)
	}
	if p.limiter.pace(p.asked, bytes); p.searches() {
		// Some servers say that nothing is behind a page that they cut short.
		if p.pay(len(out.Records), bytes); len(out.Records) == limit || bytes > 2*searchPageBytes {
			got.behind = max(got.behind, time.Millisecond)
		}
	}
	p.learn(&got, take(got), length, limit)
	return nil
}

// pay counts a search's page against the shard's bytes, and sizes the next by it.
func (p *poller) pay(records, bytes int) {
	if p.limiter.spend(bytes); bytes > 0 {
		p.searchPage = int(max(int64(records)*searchPageBytes/int64(bytes), 1))
	}
}

// await returns when it is this reader's turn, with an iterator.
func (p *poller) await(ctx context.Context) error {
	if p.idle >= idlePages {
		next := p.asked.Add(idlePoll)
		if until := p.run.spec.Until; until.After(p.asked) && until.Before(next) {
			next = until
		}
		if err := connectors.Sleep(ctx, time.Until(next)); err != nil {
			return err
		}
	}
	if p.iterator == nil {
		var iterator *string
		err := p.open(ctx, func(start types.StartingPosition) (err error) {
			iterator, err = p.run.iterator(ctx, p.shard, start)
			return err
		})
		if err != nil {
			return err
		}
		p.iterator = iterator
	}
	if err := p.queue(ctx); err != nil {
		return err
	}
	return p.run.in.Ready(ctx)
}

// queue waits among the shard's other readers.
func (p *poller) queue(ctx context.Context) error {
	if !p.searches() {
		return p.limiter.wait(ctx, p.run.spec.Bridge != "")
	}
	if err := p.limiter.afford(ctx); err != nil {
		return err
	}
	if p.atTip >= tipPages {
		return p.limiter.follow(ctx)
	}
	return p.limiter.wait(ctx, false)
}

// get reads a page, and returns the reply's length if that was stated. A reply
// that would overrun the reservation waits, unread, for a larger one.
func (p *poller) get(ctx context.Context, limit int, room *reservation) (_ *kinesis.GetRecordsOutput, length int, _ error) {
	dog := newWatchdog(ctx, p.run.timing.call)
	defer dog.stop()
	sized := awsconn.OnReplySize(dog.ctx, func(n int) error {
		length = n
		need := int(float64(n) * p.swell)
		if need <= room.held+room.held/4 {
			return nil
		}
		return dog.excuse(func() error { return room.resize(ctx, need) })
	})
	p.asked = time.Now()
	out, err := p.run.client.GetRecords(sized, &kinesis.GetRecordsInput{ShardIterator: p.iterator, Limit: new(int32(limit))})
	if err == nil && out.Records == nil && out.NextShardIterator == nil && out.MillisBehindLatest == nil {
		err = errors.New("the reply is empty") // which would pass for the shard's end
	}
	if err != nil && dog.fired() && limit > 1 {
		p.recordBytes *= 2 // the link may be too slow for a page of this size
	}
	return out, length, failed("GetRecords", dog.explain(err))
}

// learn sizes and paces the next read by this one.
func (p *poller) learn(got *page, held, length, limit int) {
	n := len(got.records)
	if p.idle++; !got.idle() {
		p.idle = 0
	}
	if p.atTip++; got.behind > 0 {
		p.atTip = 0
	}
	// A page of records that were dropped still took memory to read.
	if held = max(held, length); n > 0 {
		p.recordBytes = max(held/n, connectors.RecordOverhead)
		if length > 0 {
			p.swell = float64(held) / float64(length)
		}
	}
	p.expected = held
	p.backlog = n == limit || n > 0 && got.behind > 0
	if p.backlog && p.run.spec.Bridge != "" {
		p.limiter.claim()
	}
}
