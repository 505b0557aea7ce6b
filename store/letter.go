package store

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/connectors"
)

// State is where a dead letter stands.
type State int

// The states of a dead letter. The last three are resolved, and are pruned in time.
const (
	StateOpen State = iota
	// StateClaimed letters belong to a replay that has not dealt with them yet.
	StateClaimed
	StateReplayed
	StateDiscarded
	// StateGone letters are copies of messages that left their queue by other means.
	StateGone
	states
)

var stateNames = [states]string{"open", "replaying", "replayed", "discarded", "gone"}

func (s State) String() string { return stateNames[s] }

// MarshalText writes the state's name.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a state's name, in any letter case.
func (s *State) UnmarshalText(text []byte) error {
	i := slices.Index(stateNames[:], strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("%q is not a state: choose from %q", text, stateNames)
	}
	*s = State(i)
	return nil
}

// Kinship is what the dead letters of one group have in common.
type Kinship struct {
	// Bridge parked the letter, or Queue is the other system's dead-letter queue or
	// topic that it was copied from. A letter from a stream's replay has neither.
	Bridge string
	Queue  connectors.Address
	// Origin is where the record was read or first sent, and Destination where a
	// replay sends it by default. Function is the Lambda function that failed on it.
	// Each is zero if unknown.
	Origin, Destination, Function connectors.Address
	// Writer names the other system's format, such as "Kafka Connect".
	Writer string
	// Cause is a short phrase, and Pattern the error or the payload's shape. Neither
	// holds ids or numbers.
	Cause, Pattern string
	// Masked says that the bridge's rules kept part of its records from Destination.
	Masked bool
}

// Addresses returns all that the letters came from or are bound for. Some may be zero.
func (k Kinship) Addresses() []connectors.Address {
	return []connectors.Address{k.Queue, k.Origin, k.Destination, k.Function}
}

// Failure says where a dead letter came from and why it is one.
type Failure struct {
	Kinship
	// Holder, Generation, Lane and the record's Seq and Offset identify the letter.
	// The holder is the bridge's name or the queue's address.
	Holder     string
	Generation int64
	Lane       string
	FailedAt   time.Time
	// Detail is the error in full.
	Detail string
	// Queued is set while the letter is only the copy of a message that is still in
	// its queue, which drops it at Expires.
	Queued  bool
	Expires time.Time
}

// Standing is what the store knows of a letter's life.
type Standing struct {
	ID, Group int64
	State     State
	ChangedAt time.Time
	// Replay is the last replay that claimed the letter, and ReturnedFrom the letter
	// whose replay came back as this one. Either may be 0.
	Replay, ReturnedFrom int64
}

// DeadLetter is a rejected record, whole and as it was before any rule.
type DeadLetter struct {
	Standing
	Failure
	Record connectors.Record
	Foreign
}

// Foreign is what another system's dead letter says beyond its own record.
type Foreign struct {
	// Receives is how often the message had been received when it was copied.
	Receives int `json:"receives,omitempty"`
	// Original is the record's place in its origin, if the letter names it.
	Original *Place `json:"original,omitempty"`
	// Parts are the records that failed, where the letter wraps or points to them. A
	// replay sends these in place of the letter's own record.
	Parts []Part `json:"parts,omitempty"`
	// Event, if set, is the Lambda event as the function got it.
	Event []byte `json:"event,omitempty"`
	// Unsendable says why there is nothing to replay, such as that the records that
	// the letter points to had expired.
	Unsendable string `json:"unsendable,omitempty"`
}

// Part is a record with its lane in the origin.
type Part struct {
	Lane string
	connectors.Record
}

// Place is where a record stands in its source.
type Place struct {
	Lane   string `db:"lane" json:"lane"`
	Seq    string `db:"seq" json:"seq,omitempty"`
	Offset int64  `db:"record_offset" json:"offset"`
}

// storedHeader and storedPart hold any bytes and any time, which JSON's own strings
// and dates do not.
type (
	storedHeader struct {
		Name  []byte `json:"name"`
		Value []byte `json:"value"`
	}
	storedPart struct {
		Place
		Key     []byte         `json:"key"`
		Value   []byte         `json:"value"`
		Headers []storedHeader `json:"headers,omitempty"`
		Secs    int64          `json:"secs"`
		Nanos   int64          `json:"nanos"`
	}
)

// MarshalJSON loses nothing.
func (p Part) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedPart{Place{p.Lane, p.Seq, p.Offset}, p.Key, p.Value, storeHeaders(p.Headers), p.Time.Unix(), int64(p.Time.Nanosecond())})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (p *Part) UnmarshalJSON(data []byte) error {
	var s storedPart
	err := json.Unmarshal(data, &s)
	*p = Part{s.Lane, connectors.Record{
		Key: s.Key, Value: s.Value, Headers: restoreHeaders(s.Headers), Time: time.Unix(s.Secs, s.Nanos).UTC(), Seq: s.Seq, Offset: s.Offset,
	}}
	return err
}

func storeHeaders(headers []connectors.Header) (stored []storedHeader) {
	for _, h := range headers {
		stored = append(stored, storedHeader{[]byte(h.Key), h.Value})
	}
	return stored
}

func restoreHeaders(stored []storedHeader) (headers []connectors.Header) {
	for _, h := range stored {
		headers = append(headers, connectors.Header{Key: string(h.Name), Value: h.Value})
	}
	return headers
}

// pack is JSON, or nothing for what is empty.
func pack(v any, empty bool) ([]byte, error) {
	if empty {
		return nil, nil
	}
	return json.Marshal(v)
}

func unpack(packed []byte, into any) error {
	if len(packed) == 0 {
		return nil
	}
	return json.Unmarshal(packed, into)
}
