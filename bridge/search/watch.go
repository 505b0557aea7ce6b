package search

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"sluice/connectors"
	"sluice/store"
)

const (
	// WatchLease is how long after its watcher died a temporary queue counts as abandoned.
	WatchLease = 30 * time.Second
	sweepEvery = 10 * time.Second
	// unwatchTime bounds a removal, and retryUnwatch is the wait after one that failed.
	unwatchTime  = 15 * time.Second
	retryUnwatch = 5 * time.Minute
)

// watcher is the connector of an SNS topic.
type watcher interface {
	connectors.Watcher
	connectors.Tenant
}

func (s *Service) watcher(ctx context.Context, topic connectors.Address) (w watcher, tenancy string, err error) {
	c, err := s.opts.Directory.Connector(topic)
	if err != nil {
		return nil, "", err
	}
	w, ok := c.(watcher)
	if !ok || s.opts.Store == nil {
		return nil, "", invalid("%s cannot be watched", topic)
	}
	account, region, err := w.Tenancy(ctx)
	return w, account + "/" + region, connectors.NothingWritten(err)
}

// watch subscribes a temporary queue to the topic. The store knows of the queue before it
// exists, so whatever unwatch does not remove, Sweep does.
func (s *Service) watch(ctx context.Context, topic connectors.Address) (queue string, unwatch func() error, err error) {
	c, tenancy, err := s.watcher(ctx, topic)
	if err != nil {
		return "", nil, err
	}
	w := store.Watch{Queue: "sluice-watch-" + strings.ToLower(rand.Text()[:16]), Topic: topic, Tenancy: tenancy}
	if topic.FIFO() {
		w.Queue += ".fifo"
	}
	if err := s.opts.Store.HoldWatch(ctx, w, time.Now().Add(WatchLease)); err != nil {
		return "", nil, fmt.Errorf("record the watch: %w", err)
	}
	lasting := context.WithoutCancel(ctx)
	holding, release := context.WithCancel(lasting)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for connectors.Sleep(holding, WatchLease/3) == nil {
			if err := s.opts.Store.HoldWatch(lasting, w, time.Now().Add(WatchLease)); err != nil {
				s.opts.Log.Warn("a watch was not renewed", "topic", topic, "error", err)
			}
		}
	})
	unwatch = func() error {
		release()
		renewing.Wait()
		return s.unwatch(lasting, w)
	}
	// A call that was cancelled could still make the queue, after the look for it.
	if err := c.Watch(lasting, topic.Name, w.Queue); err != nil {
		// Its reply may have been lost likewise, so the record stays for Sweep to look again.
		release()
		renewing.Wait()
		_ = c.Unwatch(lasting, topic.Name, w.Queue)
		return "", nil, fmt.Errorf("watch %s: %w", topic, connectors.NothingWritten(err))
	}
	return w.Queue, unwatch, nil
}

func (s *Service) unwatch(ctx context.Context, w store.Watch) error {
	ctx, cancel := context.WithTimeout(ctx, unwatchTime)
	defer cancel()
	c, tenancy, err := s.watcher(ctx, w.Topic)
	if err == nil && tenancy != w.Tenancy {
		err = errors.New("the connection now reaches " + tenancy)
	}
	if err == nil {
		err = c.Unwatch(ctx, w.Topic.Name, w.Queue)
	}
	if err != nil {
		return fmt.Errorf("the temporary queue %s in %s is not removed yet, and Sluice will try again: %w", w.Queue, w.Tenancy, err)
	}
	return s.opts.Store.ForgetWatch(ctx, w.Queue)
}

// Sweep removes the temporary queues whose watchers have died.
func (s *Service) Sweep(ctx context.Context) {
	if s.opts.Store == nil {
		return
	}
	abandoned, err := s.opts.Store.Watches(ctx, time.Now())
	for _, w := range abandoned {
		if failure := s.unwatch(ctx, w); failure != nil && ctx.Err() == nil {
			err = errors.Join(err, failure, s.opts.Store.PostponeWatch(ctx, w.Queue, time.Now().Add(retryUnwatch)))
		}
	}
	if err != nil && ctx.Err() == nil {
		s.opts.Log.Warn("a watch of an SNS topic was not cleaned up", "error", err)
	}
}
