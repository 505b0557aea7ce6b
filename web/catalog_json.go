package web

import (
	"cmp"
	"maps"
	"time"

	"sluice/bridge"
	"sluice/bridge/catalog"
	"sluice/connectors"
	"sluice/views"
)

// StreamList is the reply to GET /api/v1/streams.
type StreamList struct {
	Streams []Stream `json:"streams"`
	// Matched counts the streams of all pages.
	Matched   int      `json:"matched"`
	NextAfter string   `json:"next_after,omitempty"`
	Systems   []System `json:"systems"`
}

// RefreshRequest is the body of POST /api/v1/streams/refresh. What it leaves out is all.
type RefreshRequest struct {
	Connection string          `json:"connection,omitempty"`
	System     connectors.Kind `json:"system,omitempty"`
}

// SystemList is the reply to a refresh.
type SystemList struct {
	Systems []System `json:"systems"`
}

// System is how the reading of one system of one connection went.
type System struct {
	Connection string          `json:"connection"`
	System     connectors.Kind `json:"system"`
	Streams    int             `json:"streams"`
	// ReadAt is absent until it has been read whole. Problem says why the last try failed.
	ReadAt   time.Time                  `json:"read_at,omitzero"`
	Problem  string                     `json:"problem,omitempty"`
	Withheld map[connectors.Part]string `json:"withheld,omitempty"`
	// Unused marks a Problem that is no fault: the connection serves other systems, and no setting names this one.
	Unused bool `json:"unused,omitempty"`
}

// Stream is a topic, stream, queue or archive. A figure that is unknown is null.
type Stream struct {
	Address  connectors.Address `json:"address"`
	Internal bool               `json:"internal,omitempty"`
	Lanes    int                `json:"lanes,omitempty"`
	Records  *int64             `json:"records"`
	Bytes    *int64             `json:"bytes"`
	// RetentionSeconds is absent if it is unknown, or if Forever is set.
	RetentionSeconds float64   `json:"retention_seconds,omitempty"`
	Forever          bool      `json:"forever,omitempty"`
	Oldest           time.Time `json:"oldest,omitzero"`
	RateIn           *float64  `json:"rate_in"`
	RateOut          *float64  `json:"rate_out"`
	// Backlog is a queue's messages, or the largest lag among a topic's groups, and
	// AgeSeconds how long the oldest of them has waited. For Kinesis it is the iterator age.
	Backlog    *int64            `json:"backlog"`
	AgeSeconds *float64          `json:"age_seconds"`
	Depth      *connectors.Depth `json:"depth,omitempty"`
	// Failures counts an SNS topic's failed deliveries in five minutes.
	Failures *int64    `json:"failures,omitempty"`
	ReadAt   time.Time `json:"read_at,omitzero"`
	Stale    bool      `json:"stale,omitempty"`
	Problem  string    `json:"problem,omitempty"`
}

// StreamDetails is all that is known of one stream.
type StreamDetails struct {
	Stream
	Settings []connectors.Setting  `json:"settings"`
	LaneList []connectors.LaneInfo `json:"lane_list"`
	// Skew is the largest lane against the mean.
	Skew *float64 `json:"skew"`
	// Groups have their figures for this topic alone.
	Groups        []Consumer         `json:"groups"`
	FanOut        []FanOutConsumer   `json:"fan_out"`
	Subscriptions []Subscription     `json:"subscriptions"`
	Links         []views.StreamLink `json:"links"`
	Bridges       []string           `json:"bridges"`
	// Withheld says why parts are missing.
	Withheld map[connectors.Part]string `json:"withheld,omitempty"`
}

// FanOutConsumer is registered on a Kinesis stream.
type FanOutConsumer struct {
	Name       string   `json:"name"`
	AgeSeconds *float64 `json:"age_seconds"`
}

// Subscription is one of an SNS topic's. Of a URL, Endpoint has only the host.
type Subscription struct {
	Protocol string             `json:"protocol"`
	Endpoint string             `json:"endpoint"`
	Address  connectors.Address `json:"address,omitzero"`
	Pending  bool               `json:"pending,omitempty"`
	// Described is set if the fields below could be read.
	Described       bool   `json:"described"`
	Raw             bool   `json:"raw,omitempty"`
	FilterPolicy    string `json:"filter_policy,omitempty"`
	FilterBody      bool   `json:"filter_body,omitempty"`
	DeadLetterQueue string `json:"dead_letter_queue,omitempty"`
}

func problemText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func withheldTexts(withheld connectors.Withheld) map[connectors.Part]string {
	texts := map[connectors.Part]string{}
	for part, err := range withheld {
		texts[part] = err.Error()
	}
	return texts
}

func newSystem(s catalog.System) System {
	return System{s.Connection, s.Kind, s.Streams, s.At.UTC(), problemText(s.Problem), withheldTexts(s.Withheld), s.Unused}
}

func newStream(s *catalog.Stream) Stream {
	reply := Stream{
		Address: s.Address, Internal: s.Internal, Lanes: s.Lanes, Records: s.Records, Bytes: s.Bytes,
		RetentionSeconds: s.Retention.Seconds(), Forever: s.Forever, Oldest: s.Oldest.UTC(), RateIn: s.In, RateOut: s.Out,
		Backlog: s.Backlog, Depth: s.Depth, Failures: s.Failures, ReadAt: s.At.UTC(), Stale: s.Stale, Problem: problemText(s.Problem),
	}
	if s.Age != nil {
		reply.AgeSeconds = new(s.Age.Seconds())
	}
	return reply
}

func newStreamDetails(d views.StreamData) StreamDetails {
	reply := StreamDetails{
		Stream: newStream(&d.Stream), Settings: orEmpty(d.Details.Settings), LaneList: orEmpty(d.Details.LaneList), Skew: d.Details.Skew(),
		Links: orEmpty(d.Links), Withheld: withheldTexts(d.System.Withheld),
		Bridges: convert(d.Bridges(), func(b bridge.Status) string { return b.Name }),
		Groups:  convert(d.Groups, func(g *catalog.Group) Consumer { return newConsumer(d.Fleet, g, g.Topic(d.Stream.Name).Progress) }),
		FanOut: convert(d.Details.Consumers, func(name string) FanOutConsumer {
			if age, known := d.Details.ConsumerAges[name]; known {
				return FanOutConsumer{name, new(age.Seconds())}
			}
			return FanOutConsumer{Name: name}
		}),
		Subscriptions: convert(d.Details.Subscriptions, func(s connectors.Subscription) Subscription {
			return Subscription{s.Protocol, s.Endpoint, d.Reach(s.Consumer), s.Pending, s.Described, s.Raw, s.Filter, s.FilterBody, s.DeadLetters.ARN}
		}),
	}
	reply.Problem = cmp.Or(problemText(d.Problem), reply.Problem)
	maps.Copy(reply.Withheld, withheldTexts(d.Details.Withheld))
	return reply
}
