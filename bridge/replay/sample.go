package replay

import (
	"context"
	"errors"
	"slices"

	"sluice/connectors"
	"sluice/store"
)

const samples = 5

// Sample is one letter, or one record of a range, as a job would send it.
type Sample struct {
	// Letter is 0 for a range.
	Letter int64
	To     connectors.Address
	// Before are the stored records, and After what would be sent for them: with the
	// edit and the bridge's rules, without the failure headers, or as a function's event.
	Before, After []connectors.Record
	// Filtered says that the bridge's filter leaves it out, and Problem why it would fail.
	Filtered bool
	Problem  string
	// Unchecked says that the destination could not be asked, so it may yet reject the records.
	Unchecked bool
}

// DryRun shows the first few records of a draft as they would be sent. It asks the
// destination for its limits, and sends nothing.
func (m *Manager) DryRun(ctx context.Context, id int64) ([]Sample, error) {
	r, err := m.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if r.Request.Range != nil {
		return m.sampleRange(ctx, &r)
	}
	if all, err := m.sampleLetters(ctx, &r, r.Earliest); err != nil || len(all) == len(r.Earliest) {
		return all, err
	}
	// Someone has dealt with some of them since the preview.
	ids, err := m.opts.Store.List(ctx, id, store.FrozenSet)
	if err != nil {
		return nil, err
	}
	return m.sampleLetters(ctx, &r, ids)
}

// earliest returns those of the letters that a trial would take, in its order.
func (m *Manager) earliest(ctx context.Context, r *record, ids []int64) (all []int64, err error) {
	for i := 0; err == nil && i < len(r.Legs) && len(all) < samples; i++ {
		var first []int64
		first, err = m.opts.Store.Earliest(ctx, ids, r.Legs[i].Groups, r.Request.Letters.State, samples-len(all))
		all = append(all, first...)
	}
	return all, err
}

func (m *Manager) sampleLetters(ctx context.Context, r *record, ids []int64) (all []Sample, err error) {
	if ids, err = m.earliest(ctx, r, ids); err != nil {
		return nil, err
	}
	letters, err := m.opts.Store.Letters(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, leg := range r.Legs {
		k, err := m.newMaker(ctx, r.Request, leg.Route)
		if err != nil {
			return nil, err
		}
		before := len(all)
		for i := range letters {
			if l := &letters[i]; slices.Contains(leg.Groups, l.Group) {
				if err := k.follow(ctx, m.opts.Directory, l); err != nil {
					l.Unsendable = err.Error()
				}
				all = append(all, k.sample(ctx, l))
			}
		}
		m.check(ctx, k, all[before:])
	}
	return all, nil
}

func (k *maker) sample(ctx context.Context, l *store.DeadLetter) Sample {
	s := Sample{Letter: l.ID, To: k.To}
	for _, p := range Failed(l) {
		s.Before = append(s.Before, p.Record)
	}
	if k.request.Action != Replay {
		return s
	}
	var err error
	s.After, err = k.records(ctx, l)
	if s.Filtered = errors.Is(err, errFiltered); err != nil && !s.Filtered {
		s.Problem = err.Error()
	}
	return s
}

// check notes what the destination would reject, or that it could not be asked.
func (m *Manager) check(ctx context.Context, k *maker, all []Sample) {
	if len(all) == 0 || k.To.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, reachTime)
	defer cancel()
	sink, err := m.openSink(ctx, k)
	if err != nil {
		for i := range all {
			all[i].Unchecked = len(all[i].After) > 0 && all[i].Problem == ""
		}
		return
	}
	defer sink.Close()
	checker, ok := sink.(connectors.Checker)
	for i := 0; ok && i < len(all); i++ {
		for n := range all[i].After {
			if err := checker.Check(ctx, connectors.Entry{Record: &all[i].After[n]}); connectors.ClassOf(err) == connectors.ClassReject {
				all[i].Problem = err.Error()
			}
		}
	}
}

func (m *Manager) sampleRange(ctx context.Context, r *record) (all []Sample, err error) {
	k, err := m.newMaker(ctx, r.Request, r.Legs[0].Route)
	if err != nil {
		return nil, err
	}
	batches, err := m.readPlaces(ctx, r, r.Shown)
	for _, b := range batches {
		all = append(all, k.sample(ctx, &store.DeadLetter{Record: b.Records[0]}))
	}
	m.check(ctx, k, all)
	return all, err
}
