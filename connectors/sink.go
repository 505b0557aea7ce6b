package connectors

import (
	"context"
	"time"
)

// SinkSpec says where to write, and how.
type SinkSpec struct {
	// Name is the topic, stream or queue.
	Name string
	// Bridge is the writing bridge, or empty for a one-off write.
	Bridge string
	// From is the records' origin, which an envelope names. It is zero for
	// records that come from no address.
	From Address
	// Source is the identity of the bridge's source. A Transactor keeps the
	// checkpoints of two sources apart.
	Source string
	// Slot is the number of the bridge's slot. Its slots share one checkpoint, in which each
	// changes only its own lanes, and a Transactor fences each apart from the others.
	Slot   int
	Format Format
	// Ordered says that the caller promises order per key. A destination that
	// cannot keep the order that its kind normally has answers with Blocked.
	Ordered bool
	// Transactional asks for a sink that is also a Transactor.
	Transactional bool
	// KeepPartition writes each entry to its own Partition, and refuses a
	// destination with fewer than the source's Lanes.
	KeepPartition bool
	Lanes         int
	// Verbatim sends a message back as it first was: without Sluice's own attributes,
	// unless the record cannot be restored without them, and with its key as the
	// message group. The record's time is not kept.
	Verbatim bool
	// Aggregate packs adjacent entries of one key into a KPL aggregate.
	Aggregate bool
	// Offload, unless it is zero, takes the payloads that are too large for a message.
	Offload Offload
	// Promoted names the headers that must stay attributes of their own in a message,
	// for subscription filters to see. The value of each is JSON: a string, a number
	// or an array, which gives the attribute its type. Of a repeated name the last is
	// meant. A source gives each back as a header with the attribute's text.
	Promoted []string
}

// MaxPromoted is how many promoted attributes a message has room for, beside Sluice's own
// two and the mark of a pointer.
const MaxPromoted = 7

// Offload is a folder in an S3 bucket.
type Offload struct{ Bucket, Prefix string }

// Entry is one record in a write, with its answer.
type Entry struct {
	*Record
	// ID is the delivery id. It is set if Limits asks for it.
	ID ID
	// Partition is the number of the lane that the record came from.
	Partition int32
	// Err is nil going in, and stays nil if the record was delivered.
	Err error
}

// Sink writes to one topic, stream or queue. It makes one attempt: retry,
// back-off and order belong to the caller.
type Sink interface {
	Limits() Limits
	// Write sends the entries and answers for each in its Err, in one of the
	// classes of ClassOf. An error from Write itself is the answer for every entry
	// that has none, and is never a rejection. Entries that do not fit the call
	// once encoded get ErrDeferred, though never the first. Write has its own
	// deadline, is safe for concurrent use, and keeps nothing after it returns.
	Write(ctx context.Context, entries []Entry) error
	Close() error
}

// Limits is the shape of the writes that a sink wants.
type Limits struct {
	// Serial sinks take one write at a time, of any size, and keep its order by
	// themselves: when a record fails or is rejected, no later one of its key is
	// delivered in that write. Entries, Bytes, Calls and RunBytes do not apply to them.
	Serial bool
	// Entries and Bytes (by Record.Size) bound one write; a lone entry may be
	// larger. Calls bounds the writes in flight.
	Entries, Bytes, Calls int
	// RunBytes, if positive, allows a run of adjacent entries with one key, of
	// about this many bytes. Of a run, the sink must write a prefix atomically
	// (or reject its first entry), and defer the rest.
	RunBytes int
	// NeedsID asks for Entry.ID, and KeylessNeedsID only for that of a record without a key.
	NeedsID, KeylessNeedsID bool
	// Linger, if positive, says that each write to a serial sink is paid for or kept for
	// ever: a flow that does not fill writes should make about one in this time.
	Linger time.Duration
}

// Transactor is a serial sink that stores the checkpoint with the records.
type Transactor interface {
	// Recover fences every earlier writer of this slot, this sink's own past
	// included, and returns what the bridge committed in its newest generation, less
	// any that it has already returned or seen committed. Call it before the first
	// Commit, and after any Commit that returns an error.
	Recover(ctx context.Context) (Checkpoint, error)
	// Commit is Write in one transaction with a change to the checkpoint. If it
	// returns nil and no entry has an answer, all is committed. If some entries
	// are rejected, nothing is, and the rest are deferred. After an error the
	// outcome is unknown.
	Commit(ctx context.Context, entries []Entry, change Checkpoint) error
}

// Auditor is a sink whose destination can be read back.
type Auditor interface {
	// Delivered calls found, from one goroutine at a time, with every record
	// that this route wrote between two times on the caller's clock, and its delivery
	// id. It may report others too.
	Delivered(ctx context.Context, from, until time.Time, found func(ID, *Record)) error
}

// Checkpoint is a bridge's progress, or a change to it.
type Checkpoint struct {
	// Generation rises each time that the bridge is told to read anew.
	Generation int64
	Positions  Positions
	Seen       []Seen
	// Delivered counts the records that the slot has delivered in all, this commit's included.
	Delivered int64
	// Last says that the bridge will never write again.
	Last bool
}

// Seen is a group of ids that must not be delivered again before it expires. It
// replaces an earlier group with the same key; one without ids removes it.
type Seen struct {
	Key     string
	Expires time.Time
	IDs     []ID
}
