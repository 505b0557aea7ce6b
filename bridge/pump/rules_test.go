package pump_test

import (
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"sluice/bridge/config"
	"sluice/connectors"
)

func TestARateIsKeptAndAStopUnderItIsQuickAndRepeatsNothing(t *testing.T) {
	for _, queue := range []bool{false, true} {
		eachSink(t, 3, func(t *testing.T, w *world) {
			w.template.Rate, w.template.Queue = 20, queue
			w.fill(1200, 25, func(*event) {})
			r := w.start()
			settle(10 * time.Second)
			w.locked(func() {
				if n := len(w.delivered); n < 190 || n > 203 || w.read > 900 {
					t.Errorf("%d were delivered and %d read in 10 s at 20 a second", n, w.read)
				}
			})
			began := time.Now()
			if r.stop(); time.Since(began) > time.Second {
				t.Errorf("the stop took %s", time.Since(began))
			}
			r = w.start()
			settle(time.Minute)
			r.stop()
			if got := w.judge(); got != (verdict{}) {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestFilteredRecordsDoNotCountAgainstARate(t *testing.T) {
	eachSink(t, 1, func(t *testing.T, w *world) {
		w.template.Rate, w.template.Rules = 10, compile(t, config.Bridge{Filter: "value.n % 100 == 0"})
		w.fill(2000, 25, func(*event) {})
		r := w.start()
		settle(5 * time.Second)
		w.expect(20, 0)
		r.stop()
	})
}

// The source is a queue that pushes all it has received, one batch after another.
func TestWhatRulesMakeOfAQueueIsBounded(t *testing.T) {
	eachSink(t, 1, func(t *testing.T, w *world) {
		grow := config.TransformSpec{Headers: map[string]string{"big": "headers.small + headers.small"}}
		w.template.Queue, w.template.Rules = true, compile(t, config.Bridge{Rules: config.Rules{Transform: grow}})
		w.sinkErr = connectors.Blocked(errors.New("down"))
		r := w.start()
		settle(time.Second)
		w.fill(40, 40, nil)
		var pushed atomic.Int64
		go func() {
			headers := []connectors.Header{{Key: "small", Value: make([]byte, 400<<10)}}
			for _, e := range w.lanes[0] {
				record := connectors.Record{Key: []byte(e.key), Value: e.value(), Headers: headers, Seq: strconv.Itoa(e.n)}
				r.in.Push(&connectors.Batch{Lane: connectors.QueueLane, Records: []connectors.Record{record}})
				pushed.Add(1)
			}
		}()
		if settle(10 * time.Second); pushed.Load() != 13 {
			t.Errorf("%d records of 1,200 KiB were made, and 13 fit in 16 MiB", pushed.Load())
		}
		w.locked(func() { w.sinkErr = nil })
		settle(time.Minute)
		w.expect(40, 0)
		r.stop()
	})
}

func TestAQueuesBatchIsInflatedInPiecesAndAcknowledgedWhole(t *testing.T) {
	eachSink(t, 1, func(t *testing.T, w *world) {
		grow := config.TransformSpec{Headers: map[string]string{"big": "headers.small + headers.small"}}
		w.template.Queue, w.template.Rules = true, compile(t, config.Bridge{Rules: config.Rules{Transform: grow}})
		w.sinkErr = connectors.Blocked(errors.New("down"))
		r := w.start()
		settle(time.Second)
		w.fill(40, 40, nil)
		b, headers := &connectors.Batch{Lane: connectors.QueueLane}, []connectors.Header{{Key: "small", Value: make([]byte, 400<<10)}}
		for _, e := range w.lanes[0] {
			b.Records = append(b.Records, connectors.Record{Key: []byte(e.key), Value: e.value(), Headers: headers, Seq: strconv.Itoa(e.n)})
		}
		go r.in.Push(b)
		if settle(10 * time.Second); r.Made() > 18<<20 {
			t.Errorf("%d MiB were made of one batch", r.Made()>>20)
		}
		w.locked(func() { w.sinkErr = nil })
		settle(time.Minute)
		w.expect(40, 0)
		if r.stop(); r.Unconfirmed() > 0 {
			t.Errorf("the deletes of %d batches are still awaited", r.Unconfirmed())
		}
		if got := w.judge(); got != (verdict{}) || len(w.deleted) != 40 {
			t.Errorf("%+v, and %d were deleted", got, len(w.deleted))
		}
	})
}
