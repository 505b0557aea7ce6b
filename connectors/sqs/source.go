package sqs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"

	"sluice/connectors"
	"sluice/connectors/message"
	"sluice/connectors/message/payload"
)

// minLease stands in for a visibility time-out too short to be renewed in time.
const minLease = 2 * time.Second

// source reads one queue. Three jobs share its ledger of held messages: polls add
// to it, the heartbeat keeps them hidden, and deleters take them off.
type source struct {
	client   *awssqs.Client
	payloads *payload.Store
	tally    *connectors.Tally
	queue    Queue
	spec     connectors.SourceSpec
	unwrap   func(*message.Message)
	// lease is how long a receive or a renewal hides a message.
	lease  time.Duration
	ledger *ledger
	crowd  *crowd
	// grace is how long a stop waits for the polls under way.
	grace time.Duration
	// sifting is set for a sieve's source. Its polls end when the queue is empty, and
	// push all that they receive, since another run may follow.
	sifting bool

	// These are set by begin, and last until Close.
	in        connectors.Intake
	life      context.Context
	end       context.CancelFunc
	stopBeat  context.CancelFunc
	heartbeat sync.WaitGroup
	deleters  sync.WaitGroup
	troubles  troubles
}

func (c *Connector) OpenSource(ctx context.Context, spec connectors.SourceSpec) (connectors.Source, error) {
	q, err := c.Queue(ctx, spec.Name)
	if err != nil {
		return nil, err
	}
	return c.Source(q, spec, nil), nil
}

// Source reads q. If unwrap is not nil, it may rewrite each message before it is
// decoded, and is called concurrently.
func (c *Connector) Source(q Queue, spec connectors.SourceSpec, unwrap func(*message.Message)) connectors.Source {
	return c.newSource(q, spec, unwrap)
}

func (c *Connector) newSource(q Queue, spec connectors.SourceSpec, unwrap func(*message.Message)) *source {
	s := &source{client: c.client, crowd: &c.crowd, payloads: c.Payloads, tally: c.Tally(spec.Bridge, spec.Name), queue: q, spec: spec, unwrap: unwrap, lease: max(q.Visibility, minLease), grace: stopGrace}
	s.ledger = newLedger(s.lease, s.crowd, func() { s.deleters.Go(s.deleteLoop) })
	return s
}

func (s *source) Identity() string { return s.queue.ARN }

func (s *source) Locate(context.Context, connectors.Start) (connectors.Positions, error) {
	return nil, nil
}

func (s *source) browsing() bool { return s.spec.Bridge == "" }

func (s *source) Run(ctx context.Context, _ connectors.Positions, in connectors.Intake) error {
	s.begin(ctx, in)
	return s.receive(ctx)
}

// begin starts the heartbeat, which outlives ctx.
func (s *source) begin(ctx context.Context, in connectors.Intake) {
	s.in, s.troubles.in = in, in
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	var beating context.Context
	beating, s.stopBeat = context.WithCancel(s.life)
	s.heartbeat.Go(func() { s.renewLoop(beating) })
}

// Ack leaves a browser's messages hidden until Close, or it would receive them
// over and over, and the queue would take them for failures.
func (s *source) Ack(b *connectors.Batch) {
	if !s.browsing() {
		s.ledger.acknowledge(b)
	}
}

func (s *source) Close(ctx context.Context) error {
	if s.life == nil {
		return nil
	}
	defer s.end()
	defer context.AfterFunc(ctx, s.end)()
	s.ledger.close()
	s.deleters.Wait()
	// A renewal that landed after the release would hide its message again.
	s.stopBeat()
	s.heartbeat.Wait()
	kept, undeleted := s.ledger.drain()
	err := s.release(kept)
	if undeleted > 0 {
		err = errors.Join(fmt.Errorf("%d delivered messages could not be deleted, and may be received again", undeleted), err)
	}
	if err != nil {
		return fmt.Errorf("close queue %s: %w", s.queue.Name, err)
	}
	return nil
}

// job is one of a source's activities.
type job int

const (
	receiving job = iota
	deleting
	renewing
	fetching
	jobs
)

// troubles tells the intake of failing jobs, so that one job's success does not
// hide another's failure.
type troubles struct {
	in   connectors.Intake
	mu   sync.Mutex
	last [jobs]error
}

func (t *troubles) note(j job, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil && t.last[j] == nil {
		return
	}
	t.last[j] = err
	for _, other := range t.last {
		if err == nil {
			err = other
		}
	}
	t.in.Trouble("", err)
}
