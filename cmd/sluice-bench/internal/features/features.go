// Package features times what a user can do, through the real binary's pages, API and
// commands, on inputs of several sizes.
package features

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"sluice/cmd/sluice-bench/internal/rig"
	"sluice/cmd/sluice-bench/internal/table"
)

// Features is a pass over every feature, on a new server, for each way in and each scale.
type Features struct {
	Scales   []int    `default:"1,10" help:"Multiples of the input, which the report states."`
	Through  []string `default:"page,API,command" enum:"page,API,command" help:"The ways in."`
	Profile  string   `type:"path" placeholder:"FILE" help:"Keep a CPU profile of the server in the last pass."`
	Postgres string   `env:"SLUICE_TEST_POSTGRES" placeholder:"URL" help:"A PostgreSQL server on loopback. Without one, copy-db is left out."`
}

// Validate refuses a file that would be too large to send.
func (f *Features) Validate() error {
	if len(f.Scales) == 0 || slices.Min(f.Scales) < 1 || slices.Max(f.Scales) > 12 {
		return errors.New("--scales must be from 1 to 12")
	}
	return nil
}

// feature has nil for a way in that it lacks. One without a name only prepares for others.
type feature struct {
	name               string
	runs               int
	page, api, command act
	// right is not timed. It judges each reply, or asks what has changed.
	right act
}

// A feature is repeated if it is quick, and can be done again.
const once, repeated = 1, 5

// timing has the CPU time of the server and of the command together. It is zero for a way
// in that a feature lacks.
type timing struct {
	feature   string
	wall, cpu time.Duration
}

// Run writes a report to out.
func (f *Features) Run(ctx context.Context, binary rig.Binary, out io.Writer) error {
	// The replies have their memory from the start, so that no time goes to growing it.
	reply := bytes.NewBuffer(bytes.Repeat([]byte{1}, slices.Max(f.Scales)*largestReply))
	passes := make([][][]timing, len(f.Through))
	for i, way := range f.Through {
		for _, scale := range f.Scales {
			pass, err := f.pass(ctx, &world{binary: binary, scale: scale, reply: reply}, way)
			if err != nil {
				return fmt.Errorf("through the %s, at %d times the input: %w", way, scale, err)
			}
			passes[i] = append(passes[i], pass)
		}
	}
	f.report(out, passes)
	return nil
}

// report takes the timings by way in, scale and feature.
func (f *Features) report(out io.Writer, passes [][][]timing) {
	const leastCPU = 100 * time.Millisecond
	fmt.Fprintf(out, "Input at 1×: %s.\n\nMilliseconds at the scales %v. Growth is that of the CPU time of all ways together, where it starts at %v or more.\n\n", describeInput(), f.Scales, leastCPU)
	table.Head(out, slices.Concat([]string{"Feature"}, f.Through, []string{"Growth"})...)
	for i, t := range passes[0][0] {
		row, growth := []string{t.feature}, ""
		var first, last time.Duration
		for _, scales := range passes {
			var cell []string
			for _, pass := range scales {
				cell = append(cell, milliseconds(pass[i].wall))
			}
			if scales[0][i].wall == 0 {
				cell = []string{"–"}
			}
			row, first, last = append(row, strings.Join(cell, " → ")), first+scales[0][i].cpu, last+scales[len(scales)-1][i].cpu
		}
		if first >= leastCPU {
			growth = fmt.Sprintf("%.1f", float64(last)/float64(first))
		}
		table.Row(out, append(row, growth)...)
	}
}

func milliseconds(d time.Duration) string { return table.Count(1000 * d.Seconds()) }

func (f *Features) pass(ctx context.Context, w *world, way string) (timings []timing, failures error) {
	defer w.close()
	if err := w.fill(ctx); err != nil {
		return nil, err
	}
	if f.Postgres != "" {
		db, err := rig.Postgres{URL: f.Postgres}.NewDatabase(ctx)
		if err != nil {
			return nil, err
		}
		defer db.Drop()
		w.postgres = db
	}
	if err := errors.Join(w.serve(ctx, "SLUICE_CPU_PROFILE="+f.Profile), w.writeFiles()); err != nil {
		return nil, err
	}
	for _, feat := range slices.Concat(w.catalogFeatures(), w.recordFeatures(), w.letterFeatures(), w.bridgeFeatures(), w.alertFeatures(), w.adminFeatures(), w.databaseFeatures()) {
		t, err := w.measure(ctx, feat, way)
		if err != nil {
			if failures = errors.Join(failures, fmt.Errorf("%s: %w", feat.name, err)); ctx.Err() != nil {
				break
			}
		} else if feat.name != "" {
			fmt.Fprintf(os.Stderr, "%d×, %s: %s: %s ms, %s of CPU\n", w.scale, way, feat.name, milliseconds(t.wall), milliseconds(t.cpu))
			timings = append(timings, t)
		}
	}
	return timings, failures
}

// measure gives the median times. Where the way in is lacking, the API
// makes the change that later features count on.
func (w *world) measure(ctx context.Context, f feature, way string) (t timing, err error) {
	t.feature = f.name
	do := map[string]act{"page": f.page, "API": f.api, "command": f.command}[way]
	if do == nil {
		if f.runs == once && f.api != nil {
			err = f.api(ctx, w)
		}
		return t, err
	}
	var walls, cpus []time.Duration
	for range f.runs {
		before, unknown := w.cpu()
		began := time.Now()
		err := do(ctx, w)
		wall := time.Since(began)
		after, unread := w.cpu()
		if err = errors.Join(err, unknown, unread); err == nil && f.right != nil {
			err = f.right(ctx, w)
		}
		if err != nil {
			return t, err
		}
		walls, cpus = append(walls, wall), append(cpus, after-before)
	}
	t.wall, t.cpu = table.Quantile(walls, 0.5), table.Quantile(cpus, 0.5)
	return t, nil
}
