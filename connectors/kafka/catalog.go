package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/connectors"
)

// maxOldest bounds the partitions that one listing asks for their oldest record's time,
// since each answer reads the log.
const maxOldest = 2000

// Names leaves out the topics that the connection may not describe.
func (c *Connector) Names(ctx context.Context) ([]string, error) {
	topics, err := c.layouts(ctx)
	var names []string
	for _, t := range topics {
		if !t.internal {
			names = append(names, t.name)
		}
	}
	return names, err
}

// Create leaves the number of replicas to the cluster.
func (c *Connector) Create(ctx context.Context, name string, lanes int) error {
	if err := c.writable(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	created, err := c.admin.CreateTopic(ctx, cmp.Or(int32(min(max(lanes, 0), math.MaxInt32)), -1), -1, nil, name)
	switch {
	case err == nil, errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case isAny(err, kerr.PolicyViolation, kerr.InvalidPartitions, kerr.InvalidReplicationFactor, kerr.InvalidTopicException):
		return connectors.Blocked(fmt.Errorf("the cluster refused to create topic %s: %s", name, cmp.Or(created.ErrMessage, err.Error())))
	}
	return fmt.Errorf("create topic %s: %w", name, classify(err, name, "Create"))
}

// census is what one listing keeps for the next, to ask less.
type census struct {
	mu sync.Mutex
	// slow is read again when it is old, or lacks a topic.
	slow     slowFacts
	slowAt   time.Time
	oldest   map[partitionID]point
	watching map[partitionID]*timeline
}

// Catalog makes a few requests of each broker, however many topics and groups there are.
func (c *Connector) Catalog(ctx context.Context) (connectors.Listing, error) {
	s := &c.census
	s.mu.Lock()
	defer s.mu.Unlock()
	topics, err := c.layouts(ctx)
	if err != nil {
		return connectors.Listing{}, err
	}
	var listing connectors.Listing
	// Commits are read before the ends, which are then never behind them.
	listing.Groups, err = c.groups(ctx, "")
	listing.Withheld.Note(connectors.PartConsumers, err)
	partitions := partitionsOf(topics)
	c.measure(ctx, partitions)
	c.timeLag(ctx, topics, listing.Groups)

	n := time.Duration(len(partitions))
	listing.Pace = connectors.Pace{Watched: 5*time.Second + n*time.Millisecond, Idle: 15*time.Second + n*4*time.Millisecond}
	unknown := func(t *layout) bool { _, known := s.slow.topics[t.name]; return !known }
	if time.Since(s.slowAt) > 12*listing.Pace.Watched || slices.ContainsFunc(topics, unknown) {
		s.slow, s.slowAt = c.slowFacts(ctx, topics, retentionSettings), time.Now()
	}
	c.resize(ctx, topics, &s.slow)
	listing.Withheld.Note(connectors.PartSizes, s.slow.sizesErr)
	for _, t := range topics {
		listing.Streams = append(listing.Streams, t.info(s.slow.topics[t.name]))
	}
	return listing, ctx.Err()
}

// measure fills in the partitions' offsets, and the time of their oldest records. That is
// asked only when a partition's start has moved.
func (c *Connector) measure(ctx context.Context, partitions []*partition) {
	c.bound(ctx, partitions)
	known := map[partitionID]point{}
	var unknown []*partition
	for _, p := range partitions {
		switch was, ok := c.census.oldest[p.id()]; {
		case p.offsets == nil || p.offsets.Start == p.offsets.End:
		case ok && was.offset == p.offsets.Start:
			p.oldest, known[p.id()] = was.time, was
		case len(unknown) < maxOldest:
			unknown = append(unknown, p)
		}
	}
	c.listOffsets(ctx, unknown, 0, uncommitted, func(p *partition, found point, err error) {
		if err == nil {
			p.oldest, known[p.id()] = found.time, point{p.offsets.Start, found.time}
		}
	})
	c.census.oldest = known
}

// records counts the offsets that are kept, in the partitions that answered.
func (t *layout) records() (n int64) {
	for _, p := range t.partitions {
		if p.offsets != nil {
			n += p.offsets.End - p.offsets.Start
		}
	}
	return n
}

func (t *layout) info(facts topicFacts) connectors.StreamInfo {
	info := connectors.StreamInfo{Name: t.name, Internal: t.internal, Lanes: len(t.partitions), Problem: t.err}
	info.Retention, info.Forever = facts.retention()
	var written, bytes int64
	for _, p := range t.partitions {
		if bytes += facts.sizes[p.number]; p.offsets == nil {
			info.Problem = cmp.Or(info.Problem, p.problem())
			continue
		}
		written += p.offsets.End
		if !p.oldest.IsZero() && (info.Oldest.IsZero() || p.oldest.Before(info.Oldest)) {
			info.Oldest = p.oldest
		}
	}
	if info.Problem == nil {
		info.Records, info.Written = new(t.records()), &written
	}
	if facts.sizes != nil {
		info.Bytes = &bytes
	}
	return info
}

// Details implements connectors.Detailer.
func (c *Connector) Details(ctx context.Context, name string) (connectors.Details, error) {
	t, err := c.layout(ctx, name)
	if err != nil {
		return connectors.Details{}, err
	}
	c.bound(ctx, t.partitions)
	slow := c.slowFacts(ctx, []*layout{t}, nil)
	facts := slow.topics[name]
	d := connectors.Details{StreamInfo: t.info(facts), Settings: facts.settings}
	d.Withheld.Note(connectors.PartSettings, facts.err)
	d.Withheld.Note(connectors.PartSizes, slow.sizesErr)
	for _, p := range t.partitions {
		lane := connectors.LaneInfo{Name: laneName(p.number), Offsets: p.offsets, Replicas: &p.replicas}
		if size, ok := facts.sizes[p.number]; ok {
			lane.Bytes = &size
		}
		d.LaneList = append(d.LaneList, lane)
	}
	return d, nil
}
