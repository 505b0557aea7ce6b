package inbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"sluice/connectors"
)

// account is what is stored of a queue between loads.
type account struct {
	// Loads counts them, and so tells which of two accounts is the newer.
	Loads int64 `json:"loads"`
	Last  *Load `json:"last,omitempty"`
	// Surplus is how many more messages the queue had than queued copies, after the last
	// load that went as far as it could. Loading again would not change that.
	Surplus int64 `json:"surplus,omitempty"`
	// Positions are where the next load starts in the topic with the Identity.
	Identity  string               `json:"identity,omitempty"`
	Positions connectors.Positions `json:"positions,omitempty"`
}

// loader is one load. Its Load is changed under the inbox's mu.
type loader struct {
	Load
	in      *Inbox
	queue   *queue
	cancel  context.CancelFunc
	account account
	// remarks are the sentences of the summary that follow the counts.
	remarks []string
}

// run loads under the queue's hold, and records how that went.
func (l *loader) run(ctx context.Context) error {
	in, q := l.in, l.queue
	state, err := in.permit(ctx, q, l.Mode)
	in.locked(func() { l.account, l.Expected = q.account, state.Visible+state.InFlight })
	if err == nil && q.Address.Kind.Traits().Log {
		err = l.readTopic(ctx)
	} else if err == nil {
		err = l.siftQueue(ctx, state)
	}
	l.account.Last, l.account.Loads = l.outcome(err, ctx.Err() != nil), l.account.Loads+1
	text, saveErr := json.Marshal(l.account)
	if saveErr == nil {
		saveErr = in.opts.Store.SaveLoad(in.topic.Announcing(context.WithoutCancel(ctx)), q.Address, text)
	}
	in.locked(func() {
		// An account that was refused may be behind that of the queue's next holder.
		if q.changed = true; saveErr != nil {
			l.account.Loads--
		}
		q.account = l.account
	})
	_, _ = in.count(ctx, q) // the row keeps a failure
	l.leave()
	return errors.Join(err, saveErr)
}

// leave takes the load off its queue's row.
func (l *loader) leave() {
	l.in.locked(func() {
		if l.queue.loader == l {
			l.queue.loader = nil
		}
	})
}

func (l *loader) outcome(err error, cancelled bool) *Load {
	var last Load
	l.in.locked(func() { last = l.Load })
	last.Ended, last.Complete = time.Now(), last.Complete && err == nil
	extent := fmt.Sprintf("%d of about %d", last.Seen, max(last.Expected, last.Seen))
	if last.Complete {
		extent = fmt.Sprintf("all %d", last.Seen)
	}
	last.Summary = fmt.Sprintf("Messages read: %s. New: %d.", extent, last.Added)
	if last.Mode == Custody {
		last.Summary += fmt.Sprintf(" Moved out of the queue: %d.", last.Taken)
	}
	if last.Gone > 0 {
		last.Summary += fmt.Sprintf(" Earlier copies that had left the queue: %d.", last.Gone)
	}
	for _, remark := range l.remarks {
		last.Summary += " " + remark
	}
	if err != nil && cancelled {
		last.Summary += " The load was cancelled."
	} else if err != nil {
		last.Error = err.Error()
		last.Summary += " The load failed."
	}
	return &last
}

func (l *loader) remark(format string, args ...any) {
	l.remarks = append(l.remarks, fmt.Sprintf(format, args...))
}
