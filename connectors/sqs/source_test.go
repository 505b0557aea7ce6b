package sqs

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/connectors"
	"sluice/connectors/sandbox"
)

func TestNothingIsDeletedBeforeAckAndCloseHandsBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, "q", visibility(3600))
	r.fill(25, 0)
	in := r.read(bridge, state{})
	r.awaitPushed(in, 25)
	in.cancel()
	<-in.ended
	acked := in.now().unacked[0]
	if n := r.calls("DeleteMessageBatch"); n != 0 {
		t.Fatalf("%d deletes came before an acknowledgement", n)
	}
	in.source.Ack(acked)
	check(t, in.stop())
	if got := r.queue.Counts(); got != (sandbox.QueueCounts{Visible: 25 - len(acked.Records)}) || in.now().confirmed != len(acked.Records) {
		t.Fatalf("the queue has %+v, and %d are confirmed", got, in.now().confirmed)
	}
}

func TestStopHandsBackWhatAWaitingPollBrings(t *testing.T) {
	t.Parallel()
	r := newRig(t, "q", visibility(3600))
	polling, stopped := make(chan struct{}), make(chan struct{})
	r.script("ReceiveMessage", func(int, sandbox.Call) sandbox.Verdict {
		close(polling)
		<-stopped
		return sandbox.Verdict{}
	})
	s := r.Source(t).(*source)
	s.grace = time.Minute
	in := r.run(s, state{})
	<-polling
	in.cancel()
	r.fill(3, 0)
	close(stopped)
	check(t, in.stop())
	if got := r.queue.Counts(); got != (sandbox.QueueCounts{Visible: 3}) || len(in.now().bodies) != 0 {
		t.Fatalf("the queue has %+v, and %q were pushed", got, in.now().bodies)
	}
}

func TestHeldMessagesStayHidden(t *testing.T) {
	t.Parallel()
	for seconds, lease := range map[int]time.Duration{0: minLease, 2: 2 * time.Second, 3: 3 * time.Second} {
		t.Run(strconv.Itoa(seconds), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "q", visibility(seconds))
			r.box.Freeze()
			r.fill(1, 0)
			in, now := r.read(bridge, state{}), r.queue.Messages()[0].Sent
			for range 7 {
				r.await("a whole lease from now", func() bool { return r.queue.Messages()[0].VisibleAt.Equal(now.Add(lease)) })
				r.box.Advance(time.Second)
				now = now.Add(time.Second)
			}
			if m := r.queue.Messages()[0]; m.Receives != 1 {
				t.Errorf("the message was received %d times", m.Receives)
			}
			in.ack()
			r.awaitDrained(in, 1)
		})
	}
}

func TestRenewalsKeepUnderTwelveHours(t *testing.T) {
	l := newLedger(5*time.Hour, new(crowd), nil)
	start := time.Now()
	l.admit([]held{{id: "m", delivery: delivery{at: start}}})
	var until time.Duration
	for age := time.Duration(0); age < 24*time.Hour; age += time.Minute {
		if due, _ := l.review(start.Add(age)); len(due) > 0 {
			if until = age + time.Duration(allowedSeconds(l.lease, age))*time.Second; until > 12*time.Hour {
				t.Fatalf("at %v the message is hidden until %v", age, until)
			}
		}
	}
	if until != maxHidden {
		t.Fatalf("the message is hidden until %v", until)
	}
}

func TestOvertakenReplyDoesNotReplaceTheNewerHandle(t *testing.T) {
	l := newLedger(time.Minute, new(crowd), nil)
	l.admit([]held{{id: "m", delivery: delivery{handle: "new", count: 2}}})
	l.admit([]held{{id: "m", delivery: delivery{handle: "old", count: 1}}})
	if got := l.held["m"].handle; got != "new" {
		t.Fatalf("the handle is %q", got)
	}
}

func TestRedeliveryOnlyUpdatesTheHandle(t *testing.T) {
	t.Parallel()
	const n = 2000
	r := newRig(t, "q", visibility(60))
	r.fill(n, 0)
	in := r.read(bridge, state{})
	r.awaitPushed(in, n)
	r.queue.LapseVisibility()
	l := in.source.(*source).ledger
	r.await("every redelivery", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, m := range l.held {
			if m.count != 2 {
				return false
			}
		}
		return true
	})
	in.ack()
	r.awaitDrained(in, n)
}

func TestHeldMessagesAreCapped(t *testing.T) {
	t.Parallel()
	const n, limit = 3000, 100
	r := newRig(t, "q", visibility(600))
	r.fill(n, 0)
	s := r.Source(t).(*source)
	s.ledger.limit = limit
	in := r.run(s, state{})
	r.await("the polls to stop", func() bool { return s.ledger.size() >= s.ledger.limit && in.now().reserved == 0 })
	// The polls that were under way may finish.
	if got := len(in.now().bodies); got > limit+10*maxPollers {
		t.Fatalf("%d messages are held", got)
	}
	in.ack()
	r.awaitDrained(in, n)
}

func TestFailedDeletesAreFinishedWithoutAnotherPush(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]sandbox.Verdict{
		"call":   {Error: "RequestThrottled"},
		"reply":  {LoseReply: true},
		"entry":  {EntryErrors: map[int]string{1: "InternalError"}},
		"handle": {EntryErrors: map[int]string{1: "ReceiptHandleIsInvalid"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "q", visibility(600))
			r.script("DeleteMessageBatch", func(n int, _ sandbox.Call) (v sandbox.Verdict) {
				if n == 1 {
					v = first
				}
				return v
			})
			r.fill(3, 0)
			in := r.read(bridge, state{acking: true})
			if name == "handle" { // Only a redelivery brings a handle that works.
				r.await("the other deletes", func() bool { return r.queue.Len() == 1 })
				r.queue.LapseVisibility()
			}
			r.awaitDrained(in, 3)
			if n := r.calls("DeleteMessageBatch"); n < 2 {
				t.Fatalf("there were %d deletes", n)
			}
		})
	}
}

func TestRefusedHandleThatNeverComesBackCountsAsDeleted(t *testing.T) {
	l := newLedger(time.Minute, new(crowd), func() {})
	arrivals := []held{{id: "m"}}
	l.admit(arrivals)
	b := &connectors.Batch{Receipt: &receipt{messages: []*held{&arrivals[0]}}}
	l.acknowledge(b)
	retry, done := l.settle(l.claims(l.nextDoomed()), &verdicts{stale})
	_, early := l.review(time.Now().Add(time.Minute))
	_, late := l.review(time.Now().Add(3 * time.Minute))
	if len(retry)+len(done)+len(early) != 0 || !slices.Equal(late, []*connectors.Batch{b}) || len(l.held) != 0 {
		t.Fatalf("got %v, %v, %v and %v", retry, done, early, late)
	}
}

func TestDeniedDeleteIsShownAndDoesNotHoldUpClose(t *testing.T) {
	t.Parallel()
	r := newRig(t, "q", nil)
	r.script("DeleteMessageBatch", func(int, sandbox.Call) sandbox.Verdict { return sandbox.Verdict{Error: "AccessDenied"} })
	r.fill(3, 0)
	in := r.read(bridge, state{acking: true})
	r.await("trouble", func() bool { return in.now().trouble != nil })
	r.awaitMore(1, "ReceiveMessage")
	if err := in.now().trouble; connectors.ClassOf(err) != connectors.ClassBlocked || !strings.Contains(err.Error(), "sqs:DeleteMessage") {
		t.Fatalf("the trouble is %v", err)
	}
	if err := in.stop(); err == nil || !strings.Contains(err.Error(), "3 delivered messages") || in.now().confirmed != 0 {
		t.Fatalf("got %v, with %d confirmed", err, in.now().confirmed)
	}
}

func TestNoPollStartsWhileTheDestinationIsDown(t *testing.T) {
	t.Parallel()
	r := newRig(t, "q", nil)
	r.fill(3, 0)
	in := r.read(bridge, state{room: 1, acking: true})
	r.await("a wait for room", func() bool { return in.now().blocked })
	in.change(func(s *state) { s.down, s.room = true, 0 })
	r.await("a wait for the destination", func() bool { s := in.now(); return s.blocked && s.largest > 0 })
	if r.calls("ReceiveMessage") != 0 {
		t.Fatal("a poll started")
	}
	in.change(func(s *state) { s.down = false })
	r.awaitDrained(in, 3)
}

func TestPollsGrowWithBacklogAndShrinkWithout(t *testing.T) {
	t.Parallel()
	const n = 10_000
	r := newRig(t, "q", visibility(600))
	r.fill(n, 0)
	// Once enough replies were full to start 128 pollers, all must show up at once.
	var waiting atomic.Int32
	crowd := make(chan struct{})
	r.script("ReceiveMessage", func(call int, c sandbox.Call) sandbox.Verdict {
		if call > 127 {
			if waiting.Add(1) == 128 {
				close(crowd)
			}
			select {
			case <-crowd:
			case <-c.Context.Done():
			}
		}
		return sandbox.Verdict{}
	})
	in := r.read(bridge, state{acking: true})
	r.awaitDrained(in, n)
	r.await("one poll", func() bool { return in.now().reserved == minReservation })
}

func TestAHeldUpSourceLeavesItsPollsToTheOthers(t *testing.T) {
	t.Parallel()
	for name, holdUp := range map[string]func(*state){"down": func(s *state) { s.down = true }, "full": func(s *state) { s.room = 1 }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "q", visibility(600))
			r.fill(1000, 0)
			in := r.read(bridge, state{down: true, acking: true})
			r.script("ReceiveMessage", func(call int, _ sandbox.Call) sandbox.Verdict {
				if call == 8 {
					in.change(holdUp)
				}
				return sandbox.Verdict{}
			})
			in.change(func(s *state) { s.down = false })
			r.awaitPushed(in, 80)
			crowd := &r.Connector.(*Connector).crowd
			crowd.moved(1, 2) // another source is busy
			r.await("all polls to be the other's", func() bool { return crowd.share() == maxPollers })
			in.change(func(s *state) { s.down, s.room = false, 0 })
			r.awaitDrained(in, 1000)
		})
	}
}

func TestLargeReplyIsReservedAtItsTrueSize(t *testing.T) {
	t.Parallel()
	r := newRig(t, "q", nil)
	body := strings.Repeat("x", 500<<10)
	check(t, r.queue.Send(sandbox.Message{Body: body}, sandbox.Message{Body: body}))
	in := r.read(bridge, state{room: 100 << 10, acking: true})
	r.await("the reply to wait for room", func() bool { s := in.now(); return r.queue.Counts().InFlight == 2 && s.blocked })
	if pushed := len(in.now().bodies); pushed != 0 {
		t.Fatalf("%d messages were pushed without room", pushed)
	}
	in.change(func(s *state) { s.room = 0 })
	if r.awaitDrained(in, 2); in.now().largest < 2*len(body) {
		t.Fatalf("the largest reservation was %d", in.now().largest)
	}
}

func TestFIFOOrderSurvivesLostRepliesAndLapses(t *testing.T) {
	t.Parallel()
	const n, groups = 3000, 20
	r := newRig(t, "q.fifo", visibility(2))
	r.fill(n, groups)
	r.box.SetFaults(sandbox.Faults{Seed: 1, Delay: time.Millisecond, FailDeletes: 0.05, LoseReplies: 0.05, Throttle: 0.05})
	r.script("DeleteMessageBatch", func(call int, _ sandbox.Call) sandbox.Verdict {
		if call%17 == 0 {
			r.queue.LapseVisibility()
		}
		return sandbox.Verdict{}
	})
	var in *intake
	r.await("the source to open", func() bool {
		source, err := r.Connector.OpenSource(t.Context(), connectors.SourceSpec{Name: "q.fifo", Bridge: "test"})
		if err == nil {
			in = r.run(source, state{acking: true})
		}
		return err == nil
	})
	r.await("the queue to drain", func() bool { return r.queue.Len() == 0 })
	var next [groups]int
	for _, body := range in.now().bodies {
		i, _ := strconv.Atoi(body)
		if place := i / groups; place > next[i%groups] {
			t.Fatalf("message %d overtook an earlier one of its group", i)
		} else if place == next[i%groups] {
			next[i%groups]++
		}
	}
	if stats := r.box.Stats(); slices.Min(next[:]) != n/groups || stats.LostReplies == 0 || stats.FailedDeletes == 0 {
		t.Fatalf("the groups reached %v, under %+v", next, stats)
	}
}

func TestLostFIFOReceiveIsRepeated(t *testing.T) {
	t.Parallel()
	r := newRig(t, "q.fifo", visibility(3600))
	r.fill(3, 1)
	r.script("ReceiveMessage", func(n int, _ sandbox.Call) sandbox.Verdict { return sandbox.Verdict{LoseReply: n == 1} })
	in := r.read(bridge, state{acking: true})
	if r.awaitDrained(in, 3); !slices.Equal(in.now().bodies, []string{"0", "1", "2"}) {
		t.Fatalf("got %q", in.now().bodies)
	}
}

func TestBrowserLeavesEveryMessage(t *testing.T) {
	t.Parallel()
	r := newRig(t, "q", nil)
	r.fill(35, 0)
	until := time.Now()
	r.box.Advance(time.Minute)
	check(t, r.queue.Send(sandbox.Message{Body: "later"}))
	in := r.read(connectors.SourceSpec{Until: until}, state{acking: true})
	<-in.ended
	check(t, in.err)
	check(t, in.stop())
	if got := r.queue.Counts(); len(in.now().bodies) != 35 || got != (sandbox.QueueCounts{Visible: 36}) {
		t.Fatalf("%d were pushed, and the queue has %+v", len(in.now().bodies), got)
	}
}

func TestOutagePassesAndDeletedQueueEndsTheRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, "q", nil)
	in := r.read(bridge, state{acking: true})
	r.box.Down()
	r.await("trouble", func() bool { return in.now().trouble != nil })
	r.fill(3, 0)
	r.box.Up()
	r.awaitDrained(in, 3)
	r.await("no trouble", func() bool { return in.now().trouble == nil })
	r.queue.Delete()
	if <-in.ended; connectors.ClassOf(in.err) != connectors.ClassBlocked {
		t.Fatalf("the run ended with %v", in.err)
	}
}

func TestCloseKeepsToItsContext(t *testing.T) {
	t.Parallel()
	r := newRig(t, "q", nil)
	ctx, cancel := context.WithCancel(t.Context())
	r.script("DeleteMessageBatch", func(_ int, c sandbox.Call) sandbox.Verdict {
		cancel()
		<-c.Context.Done()
		return sandbox.Verdict{}
	})
	r.fill(3, 0)
	in := r.read(bridge, state{})
	r.awaitPushed(in, 3)
	in.cancel()
	<-in.ended
	in.ack()
	if err := in.source.Close(ctx); err == nil || r.queue.Len() != 3 {
		t.Fatalf("got %v, with %d messages left", err, r.queue.Len())
	}
}

func TestBusySourcesShareTheDeleters(t *testing.T) {
	var c crowd
	l := newLedger(time.Minute, &c, func() {})
	c.moved(1, 2)
	for range 2 * maxPollers {
		l.doom(slices.Repeat([]*held{{}}, 10)...)
	}
	alone := l.deleters
	c.moved(1, 2)
	for range maxPollers {
		l.nextDoomed()
	}
	if c.moved(2, 0); alone != maxPollers || l.deleters != maxPollers/2 || c.share() != maxPollers {
		t.Errorf("%d deleters alone and %d beside another, and a share of %d once that has ended", alone, l.deleters, c.share())
	}
}
