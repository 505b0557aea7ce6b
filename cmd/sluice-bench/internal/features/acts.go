package features

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"sluice/cmd/sluice-bench/internal/rig"
)

// act is something that a user does, which leaves its reply in the world, or a check of
// that reply.
type act func(context.Context, *world) error

func then(acts ...act) act {
	return func(ctx context.Context, w *world) (err error) {
		for i := 0; i < len(acts) && err == nil; i++ {
			err = acts[i](ctx, w)
		}
		return err
	}
}

func has(parts ...any) act {
	return func(_ context.Context, w *world) error {
		if text := fmt.Sprint(parts...); !bytes.Contains(w.reply.Bytes(), []byte(text)) {
			return fmt.Errorf("the reply lacks %q: %s", text, w.gist())
		}
		return nil
	}
}

func counts(n int, text string) act {
	return func(_ context.Context, w *world) error {
		if got := bytes.Count(w.reply.Bytes(), []byte(text)); got != n {
			return fmt.Errorf("the reply has %q %d times, not %d: %s", text, got, n, w.gist())
		}
		return nil
	}
}

func lacks(text string) act { return counts(0, text) }

// gist is the start of the reply, or of a page's own part.
func (w *world) gist() []byte {
	text := w.reply.Bytes()
	text = text[max(bytes.Index(text, []byte("<main")), 0):]
	return text[:min(len(text), 1000)]
}

func (w *world) request(ctx context.Context, method, path, media string, body io.Reader) (err error) {
	client := w.client
	client.Media = media
	w.reply.Reset()
	w.at, err = client.Do(ctx, method, path, body, func(r io.Reader) error {
		_, err := w.reply.ReadFrom(r)
		return err
	})
	return err
}

func get(path string) act {
	return func(ctx context.Context, w *world) error { return w.request(ctx, http.MethodGet, path, "", nil) }
}

// until loads the last path again until the check passes. The pauses grow with the time
// that has gone, or the loads would be much of the work that is measured.
func until(check act) act {
	return func(ctx context.Context, w *world) error {
		for began := time.Now(); ; {
			unmet, gone := check(ctx, w), time.Since(began)
			if unmet == nil || gone > rig.Patience {
				return unmet
			}
			if err := cmp.Or(rig.Sleep(ctx, max(gone/16, 10*time.Millisecond)), get(w.at)(ctx, w)); err != nil {
				return errors.Join(err, unmet)
			}
		}
	}
}

// submit posts a form, whose fields are written as a query.
func submit(path, fields string) act {
	return func(ctx context.Context, w *world) error {
		return w.request(ctx, http.MethodPost, path, "application/x-www-form-urlencoded", strings.NewReader(fields))
	}
}

var hiddenField = regexp.MustCompile(`<input type="hidden" name="([^"]*)" value="([^"]*)"`)

// press submits the page's form whose action ends so, with its hidden fields.
func press(ending, fields string) act {
	form := regexp.MustCompile(`(?s)<form [^>]*method="post" action="([^"]*` + regexp.QuoteMeta(ending) + `)"(.*?)</form>`)
	return func(ctx context.Context, w *world) error {
		found := form.FindStringSubmatch(w.reply.String())
		if found == nil {
			return fmt.Errorf("the page has no form for %s: %s", ending, w.gist())
		}
		hidden := url.Values{}
		for _, field := range hiddenField.FindAllStringSubmatch(found[2], -1) {
			hidden.Add(field[1], html.UnescapeString(field[2]))
		}
		return submit(found[1], hidden.Encode()+"&"+fields)(ctx, w)
	}
}

// upload posts a form with one of the world's files.
func upload(path, name string) act {
	return withFile(name, func(ctx context.Context, w *world, file io.Reader) error {
		var head bytes.Buffer
		form := multipart.NewWriter(&head)
		_, _ = form.CreateFormFile("file", name) // a buffer takes every write
		return w.request(ctx, http.MethodPost, path, form.FormDataContentType(), io.MultiReader(&head, file, strings.NewReader("\r\n--"+form.Boundary()+"--\r\n")))
	})
}

func withFile(name string, use func(context.Context, *world, io.Reader) error) act {
	return func(ctx context.Context, w *world) error {
		file, err := os.Open(w.file(name))
		if err != nil {
			return err
		}
		defer file.Close()
		return use(ctx, w, file)
	}
}

// browsing is a visitor who starts without a session.
func browsing(do act) act {
	return func(ctx context.Context, w *world) error {
		w.client.Cookies, _ = cookiejar.New(nil) // it never fails
		defer func() { w.client.Cookies = nil }()
		return do(ctx, w)
	}
}

func ask(path string) act { return get(rig.API + path) }

func call(method, path, body string) act {
	return func(ctx context.Context, w *world) error {
		return w.request(ctx, method, rig.API+path, "", strings.NewReader(body))
	}
}

func post(path, body string) act { return call(http.MethodPost, path, body) }
func remove(path string) act     { return call(http.MethodDelete, path, "") }

func postFile(path, name string) act {
	return withFile(name, func(ctx context.Context, w *world, file io.Reader) error {
		return w.request(ctx, http.MethodPost, rig.API+path, "", file)
	})
}

// withField goes on with the first number or string of that name in the reply, as JSON.
func withField(name string, next func(value string) act) act {
	member := regexp.MustCompile(`"` + name + `":(\d+|"[^"]*")`)
	return func(ctx context.Context, w *world) error {
		found := member.FindStringSubmatch(w.reply.String())
		if found == nil {
			return fmt.Errorf("the reply has no %s: %s", name, w.gist())
		}
		return next(found[1])(ctx, w)
	}
}

// run takes standard output and error together for the reply. It runs in the world's folder,
// and an argument that starts with < names the file that is its input.
func run(args ...string) act {
	name, piped := strings.CutPrefix(args[len(args)-1], "<")
	if piped {
		return withFile(name, func(ctx context.Context, w *world, file io.Reader) error {
			return w.command(ctx, file, args[:len(args)-1])
		})
	}
	return func(ctx context.Context, w *world) error { return w.command(ctx, nil, args) }
}

func (w *world) command(ctx context.Context, input io.Reader, args []string) error {
	ctx, cancel := context.WithTimeout(ctx, rig.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, string(w.binary), args...)
	cmd.Env = append(w.AWS.Env(), "SLUICE_TOKEN="+rig.Token, "SLUICE_SERVER="+w.client.Origin, "SLUICE_CONFIG=sluice.yaml", "SLUICE_DB=sluice.db")
	w.reply.Reset()
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = w.dir, input, w.reply, w.reply
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w: %s", err, w.reply.Bytes()[max(0, w.reply.Len()-500):])
	}
	w.commands += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return nil
}
