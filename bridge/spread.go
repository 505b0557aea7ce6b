package bridge

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"sluice/connectors"
	"sluice/store"
)

// A bridge starts, is rewound and changes its number of slots with its first slot alone.
// That slot recalls the others, waits until they have drained or their leases have ended,
// fences them, recovers all lanes, and only then deals the lanes out again. Each step is
// saved, so another node can finish what one began.

// maxSlots divides evenly among one, two, three or six nodes.
const maxSlots = 6

var errUnsettled = connectors.Retry(errors.New("waiting for the bridge's first slot to find where to start"))

func basisOf(b store.Bridge) basis { return basis{b.Generation, b.Source, b.Spread} }

// divisible is false where the lanes need something that only one process can keep: the
// set of ids that dedup has seen, or the count of a rate.
func (r *runner) divisible() bool {
	return r.shared && !r.queue && r.Dedup.By == "" && r.Rules.Rate == 0 && !r.To.Kind.Traits().OneWriter
}

// spreadFor is how many slots the bridge should have. Lanes that close take none away.
func (r *runner) spreadFor(saved store.Bridge) int {
	if !r.divisible() {
		return 1
	}
	open := 0
	for _, at := range saved.Positions {
		if !at.Closed {
			open++
		}
	}
	return max(min(open, maxSlots), saved.Spread)
}

// needsStart reports whether the bridge has yet to find where it starts in this source.
func (s *session) needsStart() bool {
	return s.saved.Source != s.source.Identity() && (s.saved.Generation == 0 || len(s.saved.Positions) == 0 || s.runner.queue)
}

// regroup leaves the first slot alone with the bridge, if it must be.
func (s *session) regroup(ctx context.Context) error {
	switch {
	case s.saved.Paused(), s.saved.Spread != s.part.Of:
		return errAgain
	case s.part.Of == 1:
		return s.absorb(ctx)
	case s.needsStart(), s.part.Number == 0 && s.runner.spreadFor(s.saved) != s.saved.Spread:
		return s.startOver(ctx)
	}
	return nil
}

// startOver ends a session that has found work for the first slot alone.
func (s *session) startOver(ctx context.Context) error {
	if s.part.Number > 0 {
		return errUnsettled
	}
	if err := s.recall(ctx); err != nil {
		return err
	}
	return errAgain
}

// recall tells the other slots to drain.
func (s *session) recall(ctx context.Context) error {
	if s.saved.Spread == 1 {
		return nil
	}
	return s.reread(ctx, s.runner.store.SetSpread(ctx, s.lease, 1, s.saved.Spread))
}

// absorb takes over the checkpoints of the slots that were recalled, once they are final.
func (s *session) absorb(ctx context.Context) error {
	r := s.runner
	if s.saved.Former == 0 {
		return nil
	}
	s.doing(stepRecall)
	if _, err := r.engine.tell(ctx, order{Bridges: []string{r.Name}}); err != nil {
		return stored(err)
	}
	return s.reread(ctx, r.store.Absorb(ctx, s.lease))
}

// fenceFormer ends the transactions of the slots that were recalled.
func (s *session) fenceFormer(ctx context.Context) error {
	var fencing errgroup.Group
	for number := 1; s.transactor != nil && number < s.saved.Former; number++ {
		fencing.Go(func() error { return s.fence(ctx, number) })
	}
	return fencing.Wait()
}

// fence ends the transaction that a slot's last holder may have left open.
func (s *session) fence(ctx context.Context, number int) error {
	other := session{runner: s.runner, tenure: s.tenure, part: connectors.Slot{Number: number}, saved: s.saved}
	defer other.close()
	if err := other.openSink(ctx); err != nil {
		return err
	}
	if _, err := other.transactor.Recover(ctx); err != nil {
		return fmt.Errorf("write %s: %w", s.runner.To, err)
	}
	return nil
}

// spread deals the lanes out, once the first slot has recovered them all.
func (s *session) spread(ctx context.Context) error {
	want := s.runner.spreadFor(s.saved)
	if s.part.Of > 1 || want == 1 && s.saved.Former == 0 {
		return nil
	}
	if err := s.reread(ctx, s.runner.store.SetSpread(ctx, s.lease, want, 0)); err != nil {
		return err
	}
	return errAgain
}
