package sqs

import (
	"context"
	"fmt"
	"slices"
	"time"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"sluice/connectors"
	"sluice/connectors/awsconn"
	"sluice/connectors/message/batchsink"
)

// deleteLoop deletes acknowledged messages until the source is closed and none are
// left. Once it is closed, a refusal is not waited out.
func (s *source) deleteLoop() {
	for messages := s.ledger.nextDoomed(); messages != nil; messages = s.ledger.nextDoomed() {
		for failures := 1; ; failures++ {
			if !s.spec.Permitted() {
				return
			}
			claims := s.ledger.claims(messages)
			results, err := s.delete(claims)
			s.troubles.note(deleting, err)
			var done []*connectors.Batch
			messages, done = s.ledger.settle(claims, &results)
			s.confirm(done)
			if len(messages) == 0 {
				break
			}
			hopeless := connectors.ClassOf(err) == connectors.ClassBlocked && s.ledger.isClosed()
			if hopeless || connectors.Sleep(s.life, connectors.Backoff(failures)) != nil {
				return
			}
		}
	}
}

func (s *source) confirm(batches []*connectors.Batch) {
	for _, b := range batches {
		s.in.Confirm(b)
	}
}

func (s *source) delete(claims []claim) (results verdicts, err error) {
	entries := make([]types.DeleteMessageBatchRequestEntry, len(claims))
	for i := range claims {
		entries[i] = types.DeleteMessageBatchRequestEntry{Id: batchsink.EntryID(i), ReceiptHandle: &claims[i].used.handle}
	}
	ctx, cancel := context.WithTimeout(s.life, batchsink.Timeout)
	defer cancel()
	out, err := s.client.DeleteMessageBatch(ctx, &awssqs.DeleteMessageBatchInput{QueueUrl: &s.queue.URL, Entries: entries})
	if err != nil {
		err = results.failAll(err)
	} else {
		for _, e := range out.Successful {
			results.set(e.Id, succeeded)
		}
		err = results.fail(out.Failed)
	}
	if err != nil {
		err = fmt.Errorf("delete from queue %s: %w", s.queue.Name, awsconn.Classify(err, "sqs:DeleteMessage"))
	}
	return results, err
}

// doom queues messages for deletion. The lock is held.
func (l *ledger) doom(messages ...*held) {
	l.doomed = append(l.doomed, messages...)
	l.wakeDeleter()
}

func (l *ledger) wakeDeleter() {
	if l.idle > 0 {
		l.idle--
		l.work.Signal()
	} else if l.deleters < l.crowd.share() {
		l.deleters++
		l.addDeleter()
	}
}

// nextDoomed blocks until there are messages to delete, and returns a call's worth.
// It returns nil once the ledger is closed and there are none, or has too many deleters.
func (l *ledger) nextDoomed() []*held {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.deleters > l.crowd.share() && (l.idle == 0 || len(l.doomed) == 0) {
		l.deleters--
		return nil
	}
	for len(l.doomed) == 0 {
		if l.closed {
			return nil
		}
		l.idle++
		l.work.Wait()
	}
	n := min(len(l.doomed), batchsink.MaxEntries)
	next := slices.Clone(l.doomed[:n])
	clear(l.doomed[:n]) // Or the array would keep their batches alive.
	if l.doomed = l.doomed[n:]; len(l.doomed) > 0 {
		l.wakeDeleter()
	}
	return next
}

// settle takes in the outcome of a delete. It returns the messages to try again,
// and the batches that are now wholly deleted.
func (l *ledger) settle(claims []claim, results *verdicts) (retry []*held, done []*connectors.Batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, c := range claims {
		switch {
		// With an old handle, a delete can succeed and delete nothing.
		case results[i] == again, c.used.handle != c.handle:
			retry = append(retry, c.held)
		case results[i] == stale:
			c.renewAt, c.strayUntil = time.Time{}, time.Now().Add(2*l.lease)
		default:
			done = l.remove(c.held, done)
		}
	}
	return retry, done
}

// close lets the deleters end when they run out of work.
func (l *ledger) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed, l.idle = true, 0
	l.work.Broadcast()
}

func (l *ledger) isClosed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed
}
