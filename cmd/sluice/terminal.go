package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/mattn/go-isatty"
)

const pollEvery = 200 * time.Millisecond

// pollPause is the wait before the next look at work that began then. It is short at first,
// since most work is.
func pollPause(began time.Time) time.Duration {
	return min(max(time.Since(began)/8, 5*time.Millisecond), pollEvery)
}

func isTerminal(f *os.File) bool { return isatty.IsTerminal(f.Fd()) }

// show writes one line to standard output.
func show(format string, args ...any) { fmt.Println(printable(fmt.Sprintf(format, args...))) }

// apiFlags are those of every command that calls a server.
type apiFlags struct {
	serverFlag
	JSON bool `help:"Print the API's reply, as one line of JSON."`
}

// print shows a result as JSON, or else by calling text.
func (f apiFlags) print(result any, text func()) error {
	if !f.JSON {
		text()
		return nil
	}
	line, err := json.Marshal(result)
	if err == nil {
		_, err = fmt.Println(printable(string(line)))
	}
	return err
}

// changeFlags are those of a command that is a dry run unless it is confirmed.
type changeFlags struct {
	apiFlags
	Yes bool `short:"y" help:"Do it. Without this it is a dry run, or on a terminal a question."`
}

// confirm shows what would be done, and reports whether to do it. With --json, the plan
// is printed only for a dry run, so that there is one document either way.
func (f changeFlags) confirm(ctx context.Context, plan any, text func()) (bool, error) {
	const notice = "This was a dry run, and nothing was changed. Add --yes to do it."
	if !f.JSON || !f.Yes {
		if err := f.print(plan, text); err != nil {
			return false, err
		}
	}
	switch {
	case f.Yes:
		return true, nil
	case f.JSON:
		say(notice)
	case isTerminal(os.Stdin) && isTerminal(os.Stdout) && ask(ctx, "Go ahead?"):
		return true, nil
	default:
		show(notice)
	}
	return false, nil
}

func ask(ctx context.Context, question string) bool {
	fmt.Print(question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of the input is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		fmt.Println()
		return false
	}
}

// table aligns rows on standard output, once it is flushed.
type table struct{ *tabwriter.Writer }

func newTable(headings ...any) table {
	t := table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	if len(headings) > 0 {
		t.row(headings...)
	}
	return t
}

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if at, ok := cell.(time.Time); ok {
			cell = timeText(at)
		}
		texts[i] = strings.ReplaceAll(printable(fmt.Sprint(cell)), "\t", `\t`)
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

// field is a row with a name and a value, unless the value is empty.
func (t table) field(name string, value any) {
	if fmt.Sprint(value) != "" {
		t.row(name, value)
	}
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(time.Second)
}

// clip keeps the first n characters.
func clip(text string, n int) string {
	if short := fmt.Sprintf("%.*s", n, text); short != text {
		return short + "…"
	}
	return text
}

func counted(n int64, noun string) string {
	return fmt.Sprint(n, " ", english.PluralWord(int(n), noun, ""))
}

// statusLine shows progress on standard error, if that is a terminal.
type statusLine struct {
	drawn bool
	noted string
}

// draw leaves the bar out if the total is not known. The line fits 80 columns, since one
// that wraps cannot be drawn over.
func (s *statusLine) draw(done, total int64, text string) {
	const width = 16
	if !isTerminal(os.Stderr) {
		return
	}
	line := fmt.Sprint(done)
	if total > 0 {
		line = fmt.Sprintf("[%-*s] %d/%d", width, strings.Repeat("#", int(min(done, total)*width/total)), done, total)
	}
	fmt.Fprint(os.Stderr, "\r\x1b[K", clip(line+"  "+printable(text), 78))
	s.drawn = true
}

// note says a text on a line of its own, unless it is empty or was the last to be noted.
func (s *statusLine) note(text string) {
	if text != s.noted && text != "" {
		s.clear()
		say("%s", text)
	}
	s.noted = text
}

func (s *statusLine) clear() {
	if s.drawn {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	s.drawn = false
}
