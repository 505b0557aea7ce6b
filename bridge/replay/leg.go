package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sluice/bridge"
	"sluice/connectors"
	"sluice/store"
)

// trippedError pauses a job, and is the reason.
type trippedError string

func (e trippedError) Error() string { return string(e) }

// leg is one leg of a job while it is done.
type leg struct {
	*worker
	*maker
	job    record
	queued bool
	// ids are the leg's letters, in the order of sending.
	ids  []int64
	task bridge.Task
}

func (w *worker) openLeg(ctx context.Context, r record, n int) (l *leg, err error) {
	l = &leg{worker: w, job: r, queued: r.Legs[n].Queued}
	if l.maker, err = w.newMaker(ctx, r.Request, r.Legs[n].Route); err != nil {
		return nil, err
	}
	if r.Request.Range == nil {
		if l.ids, err = w.opts.Store.List(ctx, w.id, n); err != nil {
			return nil, err
		}
	}
	l.task = bridge.Task{Bridge: l.bridge, Tenure: w.tenure, Queue: l.queued, Verbatim: l.verbatim()}
	// The rules meet letters here, where the outcome of each is known.
	l.task.Ruled = r.Request.Range == nil
	// No bridge's name has a dot.
	l.task.Name = fmt.Sprintf("replay.%d.%s.%d", w.id, r.Token, n)
	return l, nil
}

// do returns nil once the leg is done whole.
func (l *leg) do(ctx context.Context) (err error) {
	if err := l.outdated(l.Route); err != nil {
		return trippedError(fmt.Sprintf("The replay paused itself: %v. Cancel it, and make a new one.", err))
	}
	switch {
	case l.job.Request.Action == Replay:
		err = l.replay(ctx)
	case l.queued:
		err = l.discardQueued(ctx)
	default:
		err = l.resolveStored(ctx)
	}
	if errors.Is(err, errQueueDeleted) {
		return l.conclude(ctx, store.OutcomeGone, "Its queue no longer exists.", l.ids)
	}
	if err == nil && l.pacer.trialOver() {
		return errTrialOver
	}
	return err
}

func (l *leg) replay(ctx context.Context) error {
	ctx, trip := context.WithCancelCause(ctx)
	defer trip(nil)
	task := l.task
	switch {
	case l.job.Request.Range != nil:
		task.Open = l.openRange
	case l.queued:
		var current *queueSource
		task.Open = func(ctx context.Context) (_ connectors.Source, err error) {
			if current, err = l.openQueue(ctx); errors.Is(err, errQueueDeleted) {
				trip(err)
			}
			if err != nil {
				return nil, err
			}
			return current, nil
		}
		task.Failed = func(ctx context.Context, rejected []store.DeadLetter) error {
			return l.fail(ctx, rejected, current.keep)
		}
	default:
		task.Open = func(context.Context) (connectors.Source, error) { return &storedSource{leg: l}, nil }
		task.Failed = func(ctx context.Context, rejected []store.DeadLetter) error {
			return l.fail(ctx, rejected, func(r *connectors.Record) int64 { return l.ids[r.Offset>>partBits] })
		}
	}
	task.Report = func(s bridge.Status) {
		l.report(ctx, s)
		if l.superseded(l.maker) {
			trip(trippedError(fmt.Sprintf("The replay paused itself, because the rules of the bridge %s have changed. Resume it to go on under the new ones.", l.Bridge)))
		} else if s.State == bridge.Tripped {
			trip(trippedError("Most records were refused, so the replay paused itself. " + s.Reason))
		}
	}
	err := l.opts.Engine.RunTask(ctx, task)
	return cmp.Or(context.Cause(ctx), err)
}

func (l *leg) report(ctx context.Context, s bridge.Status) {
	if s.State == bridge.Starting {
		s.Reason = ""
	}
	l.setTrouble(s.Reason)
	if l.job.Request.Range == nil {
		return
	}
	if saved, err := l.opts.Store.Bridge(context.WithoutCancel(ctx), l.task.Name); err == nil {
		l.countRange(saved, s.Totals)
	}
}

// allowTrial tells the pacer what is left of a trial. It is called whenever a source
// starts, since what an earlier one had in flight may not have gone.
func (l *leg) allowTrial(ctx context.Context) error {
	now, err := l.load(ctx, l.id)
	l.pacer.allow(now.Controls.First, now.tried())
	return err
}

func (l *leg) conclude(ctx context.Context, outcome store.Outcome, detail string, ids []int64) error {
	return l.opts.Store.Conclude(ctx, store.Attempt{Replay: l.id, Outcome: outcome, Destination: l.To, Detail: detail}, ids)
}

// concludeEach gives letters an outcome, by their details.
func (l *leg) concludeEach(ctx context.Context, outcome store.Outcome, byDetail map[string][]int64) error {
	for detail, ids := range byDetail {
		if err := l.conclude(ctx, outcome, detail, ids); err != nil {
			return err
		}
	}
	return nil
}

// fail opens again the letters whose records the destination rejected.
func (l *leg) fail(ctx context.Context, rejected []store.DeadLetter, letterOf func(*connectors.Record) int64) error {
	byDetail := map[string][]int64{}
	for i := range rejected {
		r := &rejected[i]
		byDetail[r.Detail] = append(byDetail[r.Detail], letterOf(&r.Record))
	}
	return l.concludeEach(ctx, store.OutcomeFailed, byDetail)
}

func (l *leg) mine(s store.Standing) bool { return s.State == store.StateClaimed && s.Replay == l.id }

// add puts the records of the letters that are still the job's into a batch, after
// place has placed each. It concludes those that cannot go, and returns the others.
func (l *leg) add(ctx context.Context, b *connectors.Batch, letters []store.DeadLetter, place func(*store.DeadLetter, int, *connectors.Record)) (going []*store.DeadLetter, err error) {
	var filtered []int64
	failed := map[string][]int64{}
	for i := range letters {
		letter := &letters[i]
		if !l.mine(letter.Standing) {
			l.pacer.giveBack(1)
			continue
		}
		if err := l.follow(ctx, l.opts.Directory, letter); err != nil {
			return nil, err
		}
		records, err := l.records(ctx, letter)
		if connectors.ClassOf(err) == connectors.ClassBlocked {
			return nil, err
		}
		if errors.Is(err, errFiltered) {
			filtered = append(filtered, letter.ID)
		} else if err != nil {
			failed[err.Error()] = append(failed[err.Error()], letter.ID)
		} else {
			going = append(going, letter)
			for part, r := range records {
				place(letter, part, &r)
				b.Records, b.Bytes = append(b.Records, r), b.Bytes+r.Size()+connectors.RecordOverhead
			}
		}
	}
	return going, errors.Join(l.conclude(ctx, store.OutcomeFiltered, errFiltered.Error(), filtered), l.concludeEach(ctx, store.OutcomeFailed, failed))
}

// resolveStored discards or restores letters that no queue holds.
func (l *leg) resolveStored(ctx context.Context) error {
	outcome := store.OutcomeDiscarded
	if l.job.Request.Action == Restore {
		outcome = store.OutcomeRestored
	}
	if err := l.allowTrial(ctx); err != nil {
		return err
	}
	for chunk := range slices.Chunk(l.ids, lettersAtOnce) {
		ids, err := l.opts.Store.Claimed(ctx, l.id, chunk)
		if err != nil {
			return err
		}
		for len(ids) > 0 {
			n, err := l.pacer.take(ctx, len(ids))
			if err == nil {
				err = l.conclude(ctx, outcome, "", ids[:n])
			}
			if err != nil {
				return err
			}
			ids = ids[n:]
		}
	}
	return nil
}

// lettersAtOnce is how many letters are looked up together.
const lettersAtOnce = 2000

func (l *leg) eachSummary(ctx context.Context, each func([]store.DeadLetterSummary) error) error {
	for chunk := range slices.Chunk(l.ids, lettersAtOnce) {
		letters, err := l.opts.Store.Summaries(ctx, chunk)
		if err == nil {
			err = each(letters)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// abandon concludes what the checkpoint says was sent, and ends the leg.
func (l *leg) abandon(ctx context.Context) error {
	saved, err := l.opts.Engine.ReadTask(ctx, l.task)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err == nil && l.job.Request.Range != nil {
		l.countRange(saved, saved.Totals)
		err = l.update(ctx, func(*record) {})
	} else if err == nil && !l.queued {
		err = l.concludeBefore(ctx, saved.Positions)
	}
	if err != nil {
		return err
	}
	return l.end(ctx)
}

func (l *leg) end(ctx context.Context) error {
	if l.job.Request.Action != Replay {
		return nil
	}
	return l.opts.Engine.EndTask(ctx, l.task)
}
