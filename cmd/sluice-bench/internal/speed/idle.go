package speed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"sluice/cmd/sluice-bench/internal/rig"
	"sluice/cmd/sluice-bench/internal/table"
)

// Idle measures one running bridge with an empty source.
type Idle struct {
	Routes []string      `placeholder:"NAME" help:"Routes, such as kafka-sqs. The default is all."`
	For    time.Duration `default:"5s" help:"How long to watch."`
}

// Run writes a report to out.
func (i *Idle) Run(ctx context.Context, sluice rig.Binary, out io.Writer) error {
	picked, err := rig.Pick(courses, i.Routes)
	if err != nil {
		return fmt.Errorf("--routes: %w", err)
	}
	writeMachine(out, sluice)
	fmt.Fprintf(out, "Load: none, for %v.\n\n", i.For)
	table.Head(out, "Route", "Resident MiB", "Of it, not the binary's", "Share of a core")
	for _, c := range picked {
		s, err := newStage(ctx, rig.Options{}, c.Route, usualLanes)
		if err != nil {
			return err
		}
		err = s.play(ctx, sluice, func(p rig.Sluice) error { return i.measure(ctx, p, c.Route, out) })
		if s.Close(); err != nil {
			return fmt.Errorf("%s: %w", c, err)
		}
	}
	return nil
}

func (i *Idle) measure(ctx context.Context, p rig.Sluice, route rig.Route, out io.Writer) error {
	if err := p.AwaitState(ctx, "running"); err != nil {
		return err
	}
	before, err := p.CPU()
	if err = errors.Join(err, rig.Sleep(ctx, i.For)); err != nil {
		return err
	}
	after, cpuErr := p.CPU()
	resident, err := p.ResidentMiB()
	own, ownErr := p.OwnMiB()
	if err = errors.Join(err, cpuErr, ownErr); err != nil {
		return err
	}
	table.Row(out, route.String(), table.Count(resident), table.Count(own), fmt.Sprintf("%.1f %%", 100*(after-before).Seconds()/i.For.Seconds()))
	return nil
}
