// Package connectors is the contract between the engine and the systems that
// it bridges. It imports no SDK: the packages below it implement the contract,
// and only the commands name them.
package connectors

import (
	"context"
	"time"
)

// Connector reaches one kind of system through one connection. It is safe for
// concurrent use, and making one dials nothing.
type Connector interface {
	// Describe reaches the named topic, stream or queue and changes nothing.
	// One that is missing or forbidden gives a Blocked error that says so.
	Describe(ctx context.Context, name string) (Description, error)
	// OpenSource checks that the source can be read. It reads no record.
	OpenSource(ctx context.Context, spec SourceSpec) (Source, error)
	// OpenSink checks that the destination exists and learns its limits. It
	// writes no record.
	OpenSink(ctx context.Context, spec SinkSpec) (Sink, error)
}

// Directory finds the connector that serves an address.
type Directory interface {
	Connector(Address) (Connector, error)
}

// Description is what Describe learned.
type Description struct {
	// Summary is a phrase for people, such as "12 partitions".
	Summary string
}

// Lister is implemented by connectors that can name what their system has.
type Lister interface {
	// Names leaves out what the system or Sluice keeps for itself.
	Names(ctx context.Context) ([]string, error)
}

// Offloader is implemented by connectors that can send large payloads through S3.
type Offloader interface {
	// CheckOffload returns an error if the folder is known to be of no use.
	CheckOffload(ctx context.Context, folder Offload) error
}

// RightsChecker is implemented by connectors whose system says what its caller may do.
type RightsChecker interface {
	// CheckRights returns a Blocked error that names a right which is known to be missing.
	// It reads and writes no record, and disturbs no running bridge.
	CheckRights(ctx context.Context, name string, use Use) error
}

// Use is what a bridge does at an address: it reads, unless Write is set.
type Use struct {
	Bridge               string
	Write, Transactional bool
}

// Creator is implemented by connectors that can make a destination.
type Creator interface {
	// Create makes the named topic, stream or queue with the system's defaults, and
	// with that many lanes if the number is positive and must be chosen. It does
	// nothing if one exists, and may return before the new one takes records.
	Create(ctx context.Context, name string, lanes int) error
}

// Registrar is implemented by connectors whose sources register a consumer for FanOut.
type Registrar interface {
	Tenant
	// Deregister removes a bridge's consumer from the named stream, and returns nil once
	// either is gone.
	Deregister(ctx context.Context, name, bridge string) error
}

// Gauge is implemented by connectors whose system can count unread records.
type Gauge interface {
	// Backlog counts what lies beyond the positions, without reading it. It
	// works whether or not a source is open.
	Backlog(ctx context.Context, spec SourceSpec, at Positions) ([]Backlog, error)
}

// Backlog is the unread part of one lane.
type Backlog struct {
	Lane string
	// Records can be read now, or are held by a reader.
	Records int64
	// InFlight is how many of a queue's Records a reader holds.
	InFlight int64
	// Uncommitted records lie behind an open transaction, and are not lag.
	Uncommitted int64
}

// Format says how a record is laid out in a destination.
type Format string

// The formats.
const (
	// Raw keeps the payload as consumers expect it.
	Raw Format = "raw"
	// Envelope wraps the whole record in a CloudEvents document.
	Envelope Format = "envelope"
)

// Start says where a log is first read. The zero value is the earliest record.
type Start struct {
	Latest bool
	// Time, if set, starts at the first record at or after it.
	Time time.Time
}
