package web

import (
	"context"
	"net/http"

	"sluice/bridge"
	"sluice/bridge/cost"
	"sluice/connectors"
	"sluice/views"
)

// estimate prices a bridge at its measured traffic. It reaches no broker.
func (s *server) estimate(ctx context.Context, b bridge.Status) (views.CostData, error) {
	traffic, err := s.Monitor.Traffic(ctx, b.Name)
	if err != nil {
		return views.CostData{}, err
	}
	route := cost.Route{From: s.costEnd(b.Name, b.From), To: s.costEnd(b.Name, b.To), FanOut: b.FanOut, Aggregate: b.Aggregate, Dedup: b.Dedup.By != ""}
	readEach := 1.0
	if t := b.Totals; t.Delivered > 0 {
		readEach = float64(t.Delivered+t.Filtered+t.Duplicates+t.Parked+t.Missed) / float64(t.Delivered)
	}
	// What was delivered beyond what arrived was a backlog, which does not come again.
	if rate := min(traffic.Records, traffic.Arriving/readEach); rate > 0 {
		route.Size, route.From.Rate, route.To.Rate = traffic.Bytes/traffic.Records, rate*readEach, rate
	}
	prices := s.Config().Prices
	return views.CostData{Estimate: prices.Estimate(route), Rate: route.To.Rate, Size: route.Size, Over: traffic.Over, Prices: prices, Known: true}, nil
}

func (s *server) costEnd(name string, a connectors.Address) cost.End {
	end := cost.End{Address: a}
	if stream := s.Catalog.Stream(a); stream != nil {
		end.Shards, end.OnDemand = stream.Lanes, stream.OnDemand
	}
	if lake := s.Config().Connections[a.Connection].Lake; lake != nil {
		end.InS3, end.FlushEvery = lake.Bucket != "", lake.FlushEvery
	}
	// A connector that cannot be made has carried nothing.
	c, _ := s.Directory.Connector(a)
	if tallied, ok := c.(connectors.Tallied); ok {
		end.Usage = tallied.Usage(name, a.Name)
	}
	return end
}

// cost is estimate for a bridge's page, which must show even if the store fails.
func (s *server) cost(ctx context.Context, status bridge.Status) views.CostData {
	data, _ := s.estimate(ctx, status)
	return data
}

// Cost is what the services would charge for 30 days of a bridge's traffic.
type Cost struct {
	// MonthlyUSD is the sum of the lines.
	MonthlyUSD  float64      `json:"monthly_usd"`
	Traffic     CostTraffic  `json:"traffic"`
	Lines       []CostLine   `json:"lines"`
	Savings     []CostSaving `json:"savings"`
	Assumptions []string     `json:"assumptions"`
	// PricesDated says when and where the built-in prices held.
	PricesDated string `json:"prices_dated"`
}

// CostTraffic is the mean of what a bridge delivered, less any backlog. MeasuredSeconds is 0 at first.
type CostTraffic struct {
	RecordsPerSecond float64 `json:"records_per_second"`
	BytesPerRecord   float64 `json:"bytes_per_record"`
	MeasuredSeconds  float64 `json:"measured_seconds"`
}

// CostLine is one charge. Item is its name under prices in the config file.
type CostLine struct {
	Address connectors.Address `json:"address"`
	What    string             `json:"what"`
	Item    cost.Item          `json:"item"`
	// Quantity and Free, the part of it that costs nothing, are in Unit.
	Quantity   float64   `json:"quantity"`
	Free       float64   `json:"free"`
	Unit       cost.Unit `json:"unit"`
	UnitUSD    float64   `json:"unit_usd"`
	MonthlyUSD float64   `json:"monthly_usd"`
}

// CostSaving is what batching or aggregation saves if Made, and otherwise could at most.
type CostSaving struct {
	What       string  `json:"what"`
	MonthlyUSD float64 `json:"monthly_usd"`
	Made       bool    `json:"made"`
}

func (s *server) apiCost(r *http.Request) (Cost, error) {
	status, err := s.Engine.Bridge(bridgeName(r))
	if err != nil {
		return Cost{}, err
	}
	d, err := s.estimate(r.Context(), status)
	return Cost{
		MonthlyUSD: d.Total, Traffic: CostTraffic{d.Rate, d.Size, d.Over.Seconds()}, Assumptions: orEmpty(d.Assumptions), PricesDated: cost.Dated,
		Lines: convert(d.Lines, func(l cost.Line) CostLine {
			return CostLine{l.At, l.What, l.Item, l.Quantity, l.Free, l.Unit, l.Price, l.Dollars}
		}),
		Savings: convert(d.Savings, func(s cost.Saving) CostSaving { return CostSaving{s.What, s.Dollars, s.Made} }),
	}, err
}
