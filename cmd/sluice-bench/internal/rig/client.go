package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// API is the path below which the API's calls are.
const API = "/api/v1"

// Client calls a running Sluice as its admin. A path starts with a slash.
type Client struct {
	Origin string
	// Media, if set, is the type of the bodies that it sends.
	Media string
	// Cookies, if set, makes it a browser, which has them in place of the admin's token.
	Cookies http.CookieJar
}

// Client waits until the process serves.
func (s Sluice) Client(ctx context.Context) (Client, error) {
	origin, err := s.URL(ctx)
	return Client{Origin: origin}, err
}

// Do follows redirects, shows the reply to read, and returns the path at which it ended.
// A status that is no success is an error.
func (c Client) Do(ctx context.Context, method, path string, body io.Reader, read func(io.Reader) error) (ended string, err error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.Origin+path, body)
	if err != nil {
		return "", err
	}
	if c.Cookies == nil {
		request.Header.Set("Authorization", "Bearer "+Token)
	}
	if c.Media != "" {
		request.Header.Set("Content-Type", c.Media)
	}
	// On loopback, compressing a reply costs more than sending it.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := (&http.Client{Jar: c.Cookies}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		var why []byte
		if strings.HasPrefix(path, API) {
			why, _ = io.ReadAll(io.LimitReader(response.Body, 300)) // the status may have to do
		}
		return "", fmt.Errorf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(why))
	}
	return response.Request.URL.RequestURI(), read(response.Body)
}

// Load gets a whole page or file.
func (c Client) Load(ctx context.Context, path string) (ended string, text []byte, err error) {
	ended, err = c.Do(ctx, http.MethodGet, path, nil, func(r io.Reader) (err error) {
		text, err = io.ReadAll(r)
		return err
	})
	return ended, text, err
}

// Call sends a body, which may be empty, to a path below API, and reads the JSON reply.
func (c Client) Call(ctx context.Context, method, path string, body []byte, reply any) error {
	_, err := c.Do(ctx, method, API+path, bytes.NewReader(body), func(r io.Reader) error { return json.NewDecoder(r).Decode(reply) })
	return err
}

// Job is what the API says of a replay, a discard or a restore.
type Job struct {
	ID, Total, Sent int
	State           string
}

// Draft freezes what a request, in JSON, selects.
func (c Client) Draft(ctx context.Context, request string) (j Job, err error) {
	err = c.Call(ctx, http.MethodPost, "/replays", []byte(request), &j)
	return j, err
}

// Replay drafts a job, starts it and waits for its end.
func (c Client) Replay(ctx context.Context, request string) (Job, error) {
	j, err := c.Draft(ctx, request)
	if err != nil {
		return j, err
	}
	path := fmt.Sprint("/replays/", j.ID)
	if err := c.Call(ctx, http.MethodPost, path+"/start", []byte("{}"), &j); err != nil {
		return j, err
	}
	err = Await(ctx, 50*time.Millisecond, Patience, func() (bool, error) {
		err := c.Call(ctx, http.MethodGet, path, nil, &j)
		return j.State == "done", err
	})
	if err != nil {
		return j, fmt.Errorf("replay %d is %s: %w", j.ID, j.State, err)
	}
	return j, nil
}

// Path is where an end's page is. Its calls are at the same path below API.
func Path(e End) string { return "/streams/" + strings.Replace(e.Address(), "://", "/", 1) }
