package connectors

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// SourceSpec says what to read, and for whom.
type SourceSpec struct {
	// Name is the topic, stream or queue.
	Name string
	// Bridge is the reading bridge. It is empty for a browser, which leaves no
	// trace (no group offset, no delete, nothing created) and yields to bridges.
	Bridge string
	// Until, if set, makes Run return nil once every lane has been read up to
	// that time, or to its end if the time has passed and nothing later is there.
	Until time.Time
	// Within is the range of records' own times that a browser is after. A source whose
	// lanes are not in order of time leaves the other records out, and locates any start
	// beyond the range, Latest included, just after the last record in it. The rest ignore it.
	Within Period
	// Queue is the subscribed queue through which an SNS topic is read. If it is
	// empty, the connector creates and subscribes one for the bridge.
	Queue string
	// FanOut reads Kinesis through enhanced fan-out.
	FanOut bool
	// Wanted, if set, is how a browser chooses the lanes of a log, and ends each. A
	// lane that is not wanted is read no further, and counts as ended. It is called
	// concurrently, and never goes back to true.
	Wanted func(lane string) bool
	// Ahead, if set, lets a browser read a lane before those that it follows on from have
	// ended, for as long as it returns true. It is called concurrently.
	Ahead func() bool

	// Slot chooses the lanes of a log that a bridge's Run reads.
	Slot Slot
	// Ended returns the last position of another slot's lane, once that is delivered to its
	// end. It does no I/O, and must be set if there are other slots.
	Ended func(lane string) (Position, bool)
	// Permit, if set, fails once the reader may no longer delete or commit anything.
	Permit func() error
}

// Permitted is asked before each change to the source's system.
func (s *SourceSpec) Permitted() bool { return s.Permit == nil || s.Permit() == nil }

// Wants is asked before each read of a lane.
func (s *SourceSpec) Wants(lane string) bool {
	return s.Slot.Has(lane) && (s.Wanted == nil || s.Wanted(lane))
}

// Partitioner is implemented by sources whose system has a usual lane for each key.
type Partitioner interface {
	// LaneOf is where the system's own client puts the key, with today's lanes.
	LaneOf(key []byte) string
}

// Dated is implemented by sources that are indexed by a clock of their own.
type Dated interface {
	// Extent gives a time before which no record is left, and the present, by that clock.
	Extent() (oldest, now time.Time)
}

// Watcher is implemented by connectors whose topics keep nothing, and are looked at
// through a temporary queue.
type Watcher interface {
	// Watch makes the queue and subscribes it. After an error, part of that may exist.
	Watch(ctx context.Context, topic, queue string) error
	// Unwatch removes whatever Watch made, and returns nil once nothing is left.
	Unwatch(ctx context.Context, topic, queue string) error
}

// Period is a range of time that includes its ends. A zero end is open.
type Period struct{ Since, Until time.Time }

// SubscribedQueue is Queue or, if that is empty, the name of the one that a bridge is given.
func (s *SourceSpec) SubscribedQueue() string {
	switch {
	case s.Queue != "":
		return s.Queue
	case strings.HasSuffix(s.Name, ".fifo"):
		return ConsumerName(s.Bridge) + ".fifo"
	}
	return ConsumerName(s.Bridge)
}

// Source reads one topic, stream or queue. Sources undo Sluice's own encodings,
// so a record that a sink wrote comes back as it was.
type Source interface {
	// Identity differs between any two topics or streams, even when one was
	// recreated under the same name, and is the same at every opening.
	Identity() string
	// Locate turns a start into a fixed position for every present lane. A queue
	// has none.
	Locate(ctx context.Context, start Start) (Positions, error)
	// Run reads from the positions until ctx ends, and is called once. A lane
	// without a position is new, and is read from its oldest record. Run retries
	// failed reads itself and tells the intake; it returns an error only where
	// reopening is the cure, and ErrReplaced if the identity changed. Nothing is
	// pushed after it returns.
	Run(ctx context.Context, from Positions, in Intake) error
	// Ack gives back a batch whose records are all delivered or parked. It does
	// not block, and may be called after Run returned, until Close. The batches
	// of a log's lane come in order, a queue's in any. The source may now reuse
	// the batch's memory.
	Ack(*Batch)
	// Close finishes what Ack started and hands back the messages that were never
	// acknowledged, for as long as ctx allows.
	Close(ctx context.Context) error
}

// Intake takes what a source reads, and paces it. It is safe for concurrent use.
type Intake interface {
	// Ready blocks while the destination cannot take records. Call it before
	// each read, and Reserve after it.
	Ready(ctx context.Context) error
	// Reserve blocks until there is room, then counts n bytes as held. A
	// reservation may be larger than the room, so one always gets through.
	Reserve(ctx context.Context, n int) error
	// Release takes back a reservation: after Push, or after a failed read.
	Release(n int)
	// Window is how many bytes may be held now, in the units of Batch.Bytes. It
	// follows the destination's pace. Aim a read at a quarter of it.
	Window() int
	// Push hands over a batch, which counts as held until Ack. It does not wait
	// for room. Push the batches of a log's lane in order, one call at a time.
	Push(*Batch)
	// Confirm says that every message of an acknowledged batch is now deleted.
	// Only queues call it.
	Confirm(*Batch)
	// Trouble says why a lane cannot be read, or with nil that it can again. The
	// empty name stands for the whole source.
	Trouble(lane string, err error)
}

// RecordOverhead is the memory that a held record costs beyond its own bytes.
const RecordOverhead = 384

// QueueLane names the one lane of a queue.
const QueueLane = "queue"

// Batch is consecutive records of one lane. A batch without records moves the
// position, or reports that the lane is caught up.
type Batch struct {
	Lane string
	// Partition is the lane's number, where lanes have one.
	Partition int32
	Records   []Record
	// Bytes is the memory that the batch holds: its records' sizes, plus
	// RecordOverhead for each, plus whatever else the source keeps.
	Bytes int
	// End is the position after the batch. Queues leave it zero.
	End Position
	// Arrived is when the source system received the first record.
	Arrived time.Time
	// Stamps holds when the system received each record, for a browser that sets Wanted.
	// It is nil where that is the record's own time.
	Stamps []time.Time
	// Behind is how far End is from the lane's tip, where the system says so.
	Behind time.Duration
	// Early marks a batch that was read ahead, as SourceSpec.Ahead allows. Its lane gets one
	// that is not, if need be without records, once those that it follows on from have ended.
	Early bool
	// Gap, if set, says in a sentence which records expired unread before this
	// batch.
	Gap string
	// Rejected, if set, is why the records could not be read whole, such as a pointer
	// whose payload is gone. They are as they stand, and must not be delivered.
	Rejected error
	// Receipt belongs to the source.
	Receipt any
}

// OffsetGap is the Gap of a partition whose records from one offset up to another are gone.
func OffsetGap(lane string, from, until int64) string {
	return fmt.Sprintf("Offsets %d to %d of partition %s were deleted before they were read.", from, until-1, lane)
}
