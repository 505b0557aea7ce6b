// Package cost estimates what the services charge for a bridge's traffic. It does no I/O.
// docs/cost.md gives the method.
package cost

import (
	"math"
	"slices"
	"time"

	"sluice/connectors"
)

// Month is the time that an estimate is for.
const Month = 30 * 24 * time.Hour

// Route is a bridge, as far as its cost depends on it.
type Route struct {
	From, To End
	// Size is the mean bytes in a record.
	Size                     float64
	FanOut, Aggregate, Dedup bool
}

// End is a bridge's source or destination.
type End struct {
	connectors.Address
	// Rate is the records read from it or written to it a second.
	Rate float64
	// Usage shows how records are packed. If it is zero, each is taken to go alone.
	Usage connectors.Usage
	// Shards and OnDemand describe a Kinesis stream. Shards is 0 if it is not known.
	Shards   int
	OnDemand bool
	// InS3 and FlushEvery describe a lake.
	InS3       bool
	FlushEvery time.Duration
}

// Estimate is the cost of a Month, in US dollars and whole cents.
type Estimate struct {
	// Total is the sum of the lines.
	Total   float64
	Lines   []Line
	Savings []Saving
	// Assumptions are sentences.
	Assumptions []string
}

// Line is one charge.
type Line struct {
	At   connectors.Address
	What string
	Item Item
	// Quantity and Free, which is the part of it that costs nothing, are in the Unit that
	// Price is for.
	Quantity, Free float64
	Unit           Unit
	Price, Dollars float64
}

// Saving is what packing several records together saves, or could.
type Saving struct {
	What    string
	Dollars float64
	// Made is set if the Total has it already.
	Made bool
}

// Estimate prices a route.
func (p Prices) Estimate(r Route) Estimate {
	b := p.bill(r, asMeasured)
	e := Estimate{Total: b.total(), Lines: b.lines, Assumptions: b.assumptions}
	made, possible := savingNames(r)
	if saved := cents(p.bill(r, singly).total() - e.Total); saved > 0 {
		e.Savings = append(e.Savings, Saving{made, saved, true})
	}
	if more := cents(e.Total - p.bill(r, fully).total()); more > 0 {
		e.Savings = append(e.Savings, Saving{possible, more, false})
	}
	return e
}

func savingNames(r Route) (made, possible string) {
	const batching = "batching, against one message a request"
	switch {
	case r.To.Kind != connectors.Kinesis:
		return batching, "full batches, which form only when records come faster than they are sent"
	case r.Aggregate:
		return "aggregation and batching, against sending each record alone", "full aggregates, which form only when records of one key wait together"
	}
	return batching, "setting aggregate to true, if records of one key come together and the consumers read KPL aggregates"
}

func cents(dollars float64) float64 { return math.Round(dollars*100) / 100 }

// packing says how many records share a request or an aggregate, given the number that
// was measured and the most that could.
type packing func(measured, most float64) float64

func asMeasured(measured, _ float64) float64 { return measured }
func singly(_, _ float64) float64            { return 1 }
func fully(measured, most float64) float64   { return max(measured, math.Floor(most)) }

// bill is an estimate in the making.
type bill struct {
	prices Prices
	route  Route
	pack   packing

	lines       []Line
	assumptions []string
	// used is how much of each allowance the lines have taken.
	used map[Item]float64
}

func (p Prices) bill(r Route, pack packing) *bill {
	b := &bill{prices: p, route: r, pack: pack, used: map[Item]float64{}}
	if t, priced := tariffs[r.From.Kind]; priced {
		t.read(b, r.From)
	}
	if t, priced := tariffs[r.To.Kind]; priced {
		t.write(b, r.To)
	}
	return b
}

func (b *bill) total() (sum float64) {
	for _, l := range b.lines {
		sum += l.Dollars
	}
	return cents(sum)
}

// charge adds a line, unless there is nothing to charge for. Requests are counted singly.
func (b *bill) charge(at End, what string, item Item, quantity float64) {
	if quantity <= 0 {
		return
	}
	l := Line{At: at.Address, What: what, Item: item, Quantity: quantity, Unit: list[item].unit, Price: b.prices.Of(item)}
	if l.Unit == Million {
		l.Quantity /= 1e6
	}
	if allowance := list[item].free; allowance != "" {
		l.Free = min(l.Quantity, max(b.prices.Of(allowance)-b.used[allowance], 0))
		b.used[allowance] += l.Free
	}
	if l.Free > 0 {
		b.assume("The account's free requests all go to this bridge.")
	}
	l.Dollars = cents((l.Quantity - l.Free) * l.Price)
	b.lines = append(b.lines, l)
}

func (b *bill) assume(sentence string) {
	if !slices.Contains(b.assumptions, sentence) {
		b.assumptions = append(b.assumptions, sentence)
	}
}
