package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"sluice/bridge/expr"
	"sluice/connectors"
	"sluice/timetext"
)

const maxWindow = 90 * 24 * time.Hour

var (
	validName = regexp.MustCompile(`^[\w-]{1,60}$`)
	errName   = errors.New("a name has 1 to 60 letters, digits, hyphens and underscores")
)

// Spec is a bridge as someone typed it. An empty field takes its default.
type Spec struct {
	Name     string   `json:"name"`
	From     string   `json:"from" doc:"The source's address. With a * in its name, every stream that matches gets a bridge."`
	To       string   `json:"to" doc:"The destination's address. After a pattern it may hold {name} and {match}."`
	Except   []string `json:"except,omitempty" is:"words" doc:"Names or patterns that a from with a * leaves out."`
	Create   bool     `json:"create,omitempty" doc:"Create the destination if it is missing at the first start."`
	Format   string   `json:"format,omitempty" enum:"raw,envelope" doc:"How records are laid out. Required into Kinesis."`
	Start    string   `json:"start,omitempty" doc:"Where a new bridge begins: earliest, latest or a time."`
	Order    string   `json:"order,omitempty" enum:"key,none" doc:"Whether the records of a key stay in order."`
	OnError  string   `json:"on_error,omitempty" enum:"dead-letter,stop" doc:"What a rejected record does."`
	Delivery string   `json:"delivery,omitempty" enum:"exactly-once,at-least-once,at-most-once" doc:"The default is the strongest that the route allows."`
	Filter   string   `json:"filter,omitempty" is:"expression" doc:"An expression that a record must meet to be sent."`
	RulesSpec
	Dedup         *DedupSpec    `json:"dedup,omitempty" doc:"Drop a record whose id was delivered lately."`
	Queue         string        `json:"queue,omitempty" doc:"The subscribed queue through which to read an SNS topic."`
	FanOut        bool          `json:"fan_out,omitempty" doc:"Read Kinesis through enhanced fan-out."`
	Aggregate     bool          `json:"aggregate,omitempty" doc:"Write KPL aggregates to Kinesis."`
	KeepPartition bool          `json:"keep_partition,omitempty" doc:"Keep the partition number between Kafka topics."`
	LargePayloads *PayloadsSpec `json:"large_payloads,omitempty" doc:"The S3 bucket for payloads that are too large for SQS or SNS."`
}

// Connections names those that the spec's addresses name, whether or not it is valid.
func (s Spec) Connections() (names []string) {
	for _, address := range []string{s.From, s.To, s.Faults} {
		if _, rest, ok := strings.Cut(address, "://"); ok {
			name, _, _ := strings.Cut(rest, "/")
			names = append(names, name)
		}
	}
	return names
}

// DedupSpec is dedup as someone typed it.
type DedupSpec struct {
	By     string `json:"by" doc:"An expression that gives the record's id."`
	Window string `json:"window,omitempty" doc:"How long an id is remembered. The default is 1h."`
}

// validate checks the spec against its route, and fills in the defaults.
func (s Spec) validate(connections Connections, origin Origin) (Bridge, error) {
	b := Bridge{Name: s.Name, Filter: s.Filter, Queue: s.Queue, Create: s.Create, FanOut: s.FanOut, Aggregate: s.Aggregate, KeepPartition: s.KeepPartition}
	err := steps(
		step{"name", func() error { return checkName(s.Name) }},
		step{"from", func() (err error) { b.From, err = connections.resolveSource(s.From); return }},
		step{"to", func() (err error) { b.To, err = connections.ResolveDestination(s.To); return }},
		step{"format", func() (err error) { b.Format, err = ParseFormat(s.Format, b.To); return }},
		step{"start", func() (err error) { b.Start, err = parseStart(s.Start, b.From); return }},
		step{"order", func() (err error) { b.Order, err = choose(s.Order, OrderKey, OrderNone); return }},
		step{"on_error", func() (err error) { b.OnError, err = choose(s.OnError, DeadLetter, Stop); return }},
		step{"delivery", func() (err error) { b.Delivery, err = parseDelivery(s.Delivery, b.From, b.To); return }},
		step{"filter", func() error { return checkExpression(s.Filter, expr.CompileFilter) }},
		step{"dedup", func() (err error) { b.Dedup, err = s.Dedup.validate(); return }},
		step{"queue", func() error { return checkQueue(s.Queue, b.From) }},
		step{"fan_out", func() error { return connections.checkFanOut(s.FanOut, b.From) }},
		step{"aggregate", func() error { return only(s.Aggregate, b.To.Kind == connectors.Kinesis, "into Kinesis") }},
		step{"keep_partition", func() error {
			return only(s.KeepPartition, b.From.Kind == connectors.Kafka && b.To.Kind == connectors.Kafka, "from Kafka into Kafka")
		}},
		step{"large_payloads", func() (err error) { b.Offload, err = s.LargePayloads.validate(&b); return }},
	)
	if err == nil {
		b.Rules, err = s.RulesSpec.validate(&b, connections, origin)
	}
	return b, err
}

// resolveSource refuses a queue that may not be changed: reading one deletes from it.
func (cs Connections) resolveSource(text string) (connectors.Address, error) {
	a, err := cs.ResolveEnd(text)
	if err == nil && !a.Kind.Traits().Log {
		err = cs.Writable(a.Connection)
	}
	return a, err
}

func (cs Connections) checkFanOut(set bool, from connectors.Address) error {
	if err := only(set, from.Kind == connectors.Kinesis, "from Kinesis"); err != nil || !set {
		return err
	}
	return cs.Writable(from.Connection)
}

func checkName(name string) error {
	if !validName.MatchString(name) {
		return errName
	}
	if name == "new" {
		return errors.New(`"new" is the address of the form that makes one: choose another`)
	}
	return nil
}

func only(set, applies bool, route string) error {
	if set && !applies {
		return fmt.Errorf("applies only to a bridge %s: remove it", route)
	}
	return nil
}

// ParseFormat reads the format of a destination. Raw is the default wherever it
// loses nothing.
func ParseFormat(text string, to connectors.Address) (connectors.Format, error) {
	if t := to.Kind.Traits(); text == "" && !t.Headers {
		return "", fmt.Errorf("is required into %s, which has no headers: choose raw (key and value only) or envelope (everything, as CloudEvents JSON)", t.Title)
	}
	return choose(text, connectors.Raw, connectors.Envelope)
}

func parseStart(text string, from connectors.Address) (connectors.Start, error) {
	if t := from.Kind.Traits(); text != "" && !t.Log {
		return connectors.Start{}, fmt.Errorf("does not apply to %s, which hands out whatever is waiting and has no positions: remove it", t.Title)
	}
	if word, err := choose(text, "earliest", "latest"); err == nil {
		return connectors.Start{Latest: word == "latest"}, nil
	}
	at, err := timetext.Time(text)
	if err == nil {
		return connectors.Start{Time: at}, nil
	}
	if word := closest(text, []string{"earliest", "latest"}); word != "" {
		return connectors.Start{}, fmt.Errorf("unknown value %q: did you mean %q?", clip(text), word)
	}
	return connectors.Start{}, fmt.Errorf("write earliest, latest or a time: %w", err)
}

func parseDelivery(text string, from, to connectors.Address) (Delivery, error) {
	const exactlyOnce = "exactly-once"
	delivery, err := choose(text, Strongest, AtLeastOnce, AtMostOnce, exactlyOnce)
	switch {
	case delivery != exactlyOnce:
		return delivery, err
	case from.Kind.Traits().Log && to.Kind.Traits().Transactional:
		return Strongest, nil
	}
	return "", fmt.Errorf("exactly-once holds only from Kafka, Kinesis or a lake into Kafka or a lake, not from %s into %s: remove delivery to get the strongest promise of this route",
		from.Kind.Traits().Title, to.Kind.Traits().Title)
}

func checkExpression[T any](src string, compile func(string) (T, error)) error {
	if src == "" {
		return nil
	}
	_, err := compile(src)
	return err
}

func (s *DedupSpec) validate() (d Dedup, err error) {
	if s == nil {
		return d, nil
	}
	if d.By = s.By; d.By == "" {
		return d, errors.New("needs by, as in dedup: {by: value.event_id, window: 1h}")
	}
	d.Window, err = timetext.Duration(cmp.Or(s.Window, "1h"))
	if err == nil && (d.Window < time.Second || d.Window > maxWindow) {
		err = errors.New("must be between 1s and 90d")
	}
	return d, cmp.Or(at(checkExpression(d.By, expr.CompileKey), "by"), at(err, "window"))
}

func checkQueue(name string, from connectors.Address) error {
	if name == "" || from.Kind != connectors.SNS {
		return only(name != "", false, "from SNS")
	}
	if strings.ContainsAny(name, ":/") {
		return errors.New("is the name alone of a queue on the topic's connection, not an address, URL or ARN")
	}
	queue, err := connectors.ParseAddress("sqs://" + from.Connection + "/" + name)
	if err == nil && queue.FIFO() && !from.FIFO() {
		return errors.New("a standard topic cannot feed a FIFO queue: name a standard queue")
	}
	return err
}
