package connectors

import (
	"fmt"
	"regexp"
	"strings"
)

// Kind is a kind of system, and the scheme of its addresses.
type Kind string

// The kinds of system.
const (
	Kafka   Kind = "kafka"
	Kinesis Kind = "kinesis"
	SQS     Kind = "sqs"
	SNS     Kind = "sns"
	// Lake archives keep records for ever, as files.
	Lake Kind = "lake"
	// Lambda functions take replays, and nothing else.
	Lambda Kind = "lambda"
)

// Traits are the facts about a kind of system that promises are built from.
type Traits struct {
	// Title is the system's name, Noun what an address names in it, and Lane
	// what its lanes are called.
	Title, Noun, Lane string
	// Connection is the type of connection that serves it.
	Connection string
	// ARNPrefix comes before a name in its ARN.
	ARNPrefix string
	// Log systems keep records and are read from a position. The others hand
	// out messages until they are deleted.
	Log bool
	// Sequenced logs place a record by a sequence number, and have no offsets to count. Their
	// lag is an iterator's age.
	Sequenced bool
	// Queue systems hold the messages at the address itself, to be counted, received and deleted.
	Queue bool
	// Transactional systems commit records and a checkpoint together.
	Transactional bool
	// Headers is whether a raw record keeps its headers there.
	Headers bool
	// OneWriter systems put all writes in one chain, so more writers would only contend.
	OneWriter bool
	// ReplayOnly systems are no end of a bridge.
	ReplayOnly bool

	name     *regexp.Regexp
	longest  int
	nameRule string
}

func (t Traits) allows(name string) bool { return len(name) <= t.longest && t.name.MatchString(name) }

var traits = map[Kind]Traits{
	Kafka: {
		Title: "Kafka", Noun: "topic", Lane: "partition", Connection: "kafka", Log: true, Transactional: true, Headers: true,
		name: regexp.MustCompile(`^[\w.-]+$`), longest: 249, nameRule: "up to 249 letters, digits, dots, hyphens and underscores",
	},
	Kinesis: {
		Title: "Kinesis", Noun: "stream", Lane: "shard", Connection: "aws", ARNPrefix: "stream/", Log: true, Sequenced: true,
		name: regexp.MustCompile(`^[\w.-]+$`), longest: 128, nameRule: "up to 128 letters, digits, dots, hyphens and underscores",
	},
	SQS: {
		Title: "SQS", Noun: "queue", Lane: "queue", Connection: "aws", Queue: true, Headers: true,
		name: regexp.MustCompile(`^[\w-]+(\.fifo)?$`), longest: 80, nameRule: "up to 80 letters, digits, hyphens and underscores, and may end in .fifo",
	},
	SNS: {
		Title: "SNS", Noun: "topic", Lane: "queue", Connection: "aws", Headers: true,
		name: regexp.MustCompile(`^[\w-]+(\.fifo)?$`), longest: 256, nameRule: "up to 256 letters, digits, hyphens and underscores, and may end in .fifo",
	},
	Lake: {
		Title: "Lake", Noun: "archive", Lane: "lane", Connection: "lake", Log: true, Transactional: true, OneWriter: true, Headers: true,
		name: regexp.MustCompile(`^\w[\w.-]*$`), longest: 249, nameRule: "up to 249 letters, digits, dots, hyphens and underscores, and starts with no dot or hyphen",
	},
	Lambda: {
		Title: "Lambda", Noun: "function", Connection: "aws", ARNPrefix: "function:", ReplayOnly: true,
		name: regexp.MustCompile(`^[\w-]{1,64}(:[\w-]{1,128})?$`), longest: 193, nameRule: "up to 64 letters, digits, hyphens and underscores, and may end in :ALIAS",
	},
}

// Traits returns the facts about k, or the zero value for an unknown kind.
func (k Kind) Traits() Traits { return traits[k] }

// Address names a topic, stream or queue on a connection.
type Address struct {
	Kind       Kind
	Connection string
	Name       string
}

// ParseAddress reads KIND://CONNECTION/NAME. The kind may be in any letter
// case. An error quotes the input and says how to mend it.
func ParseAddress(s string) (Address, error) {
	const form = "write it as kafka://CONNECTION/topic, kinesis://CONNECTION/stream, sqs://CONNECTION/queue, sns://CONNECTION/topic or lake://CONNECTION/name"
	scheme, rest, ok := strings.Cut(strings.TrimSpace(s), "://")
	if !ok {
		return Address{}, fmt.Errorf("%q is not an address: %s", s, form)
	}
	a := Address{Kind: Kind(strings.ToLower(scheme))}
	t, ok := traits[a.Kind]
	if !ok {
		return Address{}, fmt.Errorf("address %q has the unknown system %q: %s", s, scheme, form)
	}
	a.Connection, a.Name, _ = strings.Cut(rest, "/")
	if a.Connection == "" || a.Name == "" {
		return Address{}, fmt.Errorf("address %q needs a connection and a %s: write it as %s://CONNECTION/%[2]s", s, t.Noun, a.Kind)
	}
	if !t.allows(a.Name) {
		return Address{}, fmt.Errorf("address %q has a %s name that %s refuses: a name has %s", s, t.Noun, t.Title, t.nameRule)
	}
	return a, nil
}

// IsZero reports whether a names nothing.
func (a Address) IsZero() bool { return a == Address{} }

// String is empty for the zero address.
func (a Address) String() string {
	if a.IsZero() {
		return ""
	}
	return string(a.Kind) + "://" + a.Connection + "/" + a.Name
}

// MarshalText writes the form that ParseAddress reads.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText is ParseAddress, but that no text is the zero address.
func (a *Address) UnmarshalText(text []byte) (err error) {
	if *a = (Address{}); len(text) > 0 {
		*a, err = ParseAddress(string(text))
	}
	return err
}

// FIFO reports whether a is a FIFO queue or topic.
func (a Address) FIFO() bool { return !a.Kind.Traits().Log && strings.HasSuffix(a.Name, ".fifo") }

// Ordered reports whether the records of a key have an order at a.
func (a Address) Ordered() bool { return a.Kind.Traits().Log || a.FIFO() }
