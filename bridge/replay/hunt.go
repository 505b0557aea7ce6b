package replay

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"sluice/connectors"
	"sluice/store"
)

const (
	// stillness is how long a search waits for hidden messages: a little longer than
	// those of a sieve that died stay so.
	stillness = connectors.SieveLease + 5*time.Second
	// deleteTime is how long the last deletes may take before that is worth showing.
	deleteTime = 10 * time.Second
	// A search runs this many receives ahead of the sending. One that watches must read
	// the whole queue, since what comes back stands at its end.
	ahead, aheadWatching = 100, 1 << 17
	// maxLeaving bounds the messages that are handed on and not yet deleted, which a
	// crash would send again.
	maxLeaving = 1000
)

// errLook ends a Sift so that the search can take stock.
var errLook = errors.New("nothing more of interest is coming")

// hunt finds a pass's messages, while another goroutine hands them on at the job's pace.
type hunt struct {
	*pass
	// wanted are the letters still to be found, by message id.
	wanted map[string]wanted
	found  chan []match
	// awaited counts the letters of a trial that are still to be found. While there are
	// any, the other matches wait in later.
	awaited int64
	later   []match
	// waiting counts the matches that are found and not yet handed on.
	waiting atomic.Int64
	trouble func(error)
	// heard is when the last message came that was there before the search began.
	began, heard time.Time
}

type wanted struct {
	letter int64
	// resolved is set if a crash came between the outcome and the delete.
	resolved bool
	// first is set for those that a trial allows, which the dry run showed.
	first bool
}

// run gives the leg's messages to handle as they are found. handle must see to it that
// each is solved, or taken off busy. run returns nil once the last is dealt with, or
// the trial is over.
func (p *pass) run(ctx context.Context, handle func([]match) error, trouble func(error)) error {
	s := &hunt{pass: p, wanted: map[string]wanted{}, found: make(chan []match, ahead), trouble: trouble}
	if p.job.watches() {
		s.found = make(chan []match, aheadWatching)
	}
	if err := errors.Join(p.allowTrial(ctx), p.eachSummary(ctx, s.want)); err != nil {
		return err
	}
	searching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var dispensing sync.WaitGroup
	dispensing.Go(func() { s.dispense(searching, stop, handle) })
	if err := s.sift(searching); err != nil {
		stop(err)
	}
	close(s.found)
	dispensing.Wait()
	if err := context.Cause(searching); err != nil && !errors.Is(err, errTrialOver) {
		return err
	}
	s.settle(ctx, 0)
	return ctx.Err()
}

// settle waits until at most so many messages are handed on and not yet deleted.
func (s *hunt) settle(ctx context.Context, most int64) {
	leaving := func() int64 { return s.busy.Load() - s.waiting.Load() }
	shown := false
	for since := time.Now(); leaving() > most && connectors.Sleep(ctx, 5*time.Millisecond) == nil; {
		if shown = time.Since(since) > deleteTime; shown {
			s.trouble(fmt.Errorf("%d messages are not deleted from %s yet: check that sqs:DeleteMessage is granted", leaving(), s.Queue))
		}
	}
	if shown {
		s.trouble(nil)
	}
}

func (s *hunt) want(letters []store.DeadLetterSummary) error {
	for _, l := range letters {
		resolved := l.Replay == s.id && l.Queued && (l.State == store.StateReplayed || l.State == store.StateDiscarded)
		if resolved || s.mine(l.Standing) {
			first := !resolved && s.awaited < s.pacer.allowed()
			if s.wanted[l.Seq] = (wanted{l.ID, resolved, first}); first {
				s.awaited++
			}
		}
	}
	return nil
}

// dispense goes on taking matches after a stop, and leaves them in the queue.
func (s *hunt) dispense(ctx context.Context, stop context.CancelCauseFunc, handle func([]match) error) {
	for matches := range s.found {
		for len(matches) > 0 && ctx.Err() == nil {
			step := min(len(matches), maxLeaving/4)
			s.settle(ctx, int64(maxLeaving-step))
			n, err := s.pacer.take(ctx, step)
			if s.waiting.Add(-int64(n)); err == nil {
				err = handle(matches[:n])
			}
			if err != nil {
				stop(err)
			}
			matches = matches[n:]
		}
		s.busy.Add(-int64(len(matches)))
		s.waiting.Add(-int64(len(matches)))
	}
}

// complete reports that nothing is left to find or, in a watch, to wait beside.
func (s *hunt) complete() bool {
	return len(s.wanted) == 0 && (!s.job.watches() || s.busy.Load() == 0)
}

func (s *hunt) sift(ctx context.Context) error {
	s.began, s.heard = time.Now(), time.Now()
	for empty := 0; !s.complete(); {
		wasBusy, before := s.busy.Load() > 0, s.heard
		err := s.sieve.Sift(ctx, func(messages []connectors.Message) error { return s.sort(ctx, messages) })
		full := errors.Is(err, connectors.ErrSieveFull)
		switch {
		case err != nil && !full && !errors.Is(err, errLook):
			return err
		case wasBusy || s.heard != before:
			// A delete makes room, and can free the next message of a FIFO group.
			if empty, s.heard = 0, time.Now(); full {
				_ = connectors.Sleep(ctx, 100*time.Millisecond)
			}
			continue
		case full:
			return s.giveUp(ctx, store.OutcomeFailed,
				"Its message lies behind more others than SQS lets be held at once. Take custody of the queue, then try again.")
		}
		unseen, err := s.sieve.Unseen(ctx)
		if err = errors.Join(err, s.redriving(ctx, s.Queue)); err != nil {
			return err
		}
		if empty++; unseen > 0 {
			empty = 0
		}
		if empty == 2 {
			return s.giveUp(ctx, store.OutcomeGone, "Its message is no longer in the queue: it expired, or something else took it.")
		}
		if time.Since(s.heard) > stillness {
			return s.giveUp(ctx, store.OutcomeFailed,
				"Its message was not reached: another reader holds it, or it waits behind another of its FIFO group. Take custody of the queue, then try again.")
		}
	}
	return nil
}

// sort deals with one receive.
func (s *hunt) sort(ctx context.Context, messages []connectors.Message) error {
	var (
		matches, resolved []match
		returning         []connectors.Message
		old               bool
	)
	for _, m := range messages {
		w, ok := s.wanted[m.Seq]
		switch old = old || ok || m.Sent.Before(s.began); {
		case ok && w.resolved:
			resolved = append(resolved, match{w.letter, m.Seq})
		case ok && w.first:
			matches, s.awaited = append(matches, match{w.letter, m.Seq}), s.awaited-1
		case ok:
			s.later = append(s.later, match{w.letter, m.Seq})
		}
		if !ok && s.job.watches() && s.job.couldBeReturn(m.Sent) {
			returning = append(returning, m)
		}
		delete(s.wanted, m.Seq)
	}
	s.busy.Add(int64(len(resolved)))
	s.remove(solved{matches: resolved})
	s.handOn(matches)
	if len(returning) > 0 {
		if err := s.opts.Inbox.Admit(ctx, s.Queue, returning); err != nil {
			return err
		}
	}
	if old {
		s.heard = time.Now()
	}
	// A queue that is still being fed never comes back empty.
	if s.complete() || time.Since(s.heard) > time.Second {
		return errLook
	}
	return nil
}

// handOn passes matches to dispense, and then the later ones if none is awaited.
func (s *hunt) handOn(matches []match) {
	if s.awaited <= 0 {
		matches, s.later = append(matches, s.later...), nil
	}
	if len(matches) > 0 {
		s.busy.Add(int64(len(matches)))
		s.waiting.Add(int64(len(matches)))
		s.found <- matches
	}
}

// giveUp concludes the letters that were not found. None is sent from its copy. A trial
// first takes others in their place.
func (s *hunt) giveUp(ctx context.Context, outcome store.Outcome, why string) error {
	if len(s.later) > 0 {
		s.awaited = 0
		s.handOn(nil)
		return s.sift(ctx)
	}
	var ids []int64
	for _, w := range s.wanted {
		if !w.resolved {
			ids = append(ids, w.letter)
		} else if outcome == store.OutcomeGone {
			s.freed.add(w.letter)
		}
	}
	return s.conclude(ctx, outcome, why, ids)
}
