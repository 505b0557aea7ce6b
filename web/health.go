package web

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"sluice/store"
)

// outageTime is how long the store has to show that a failure was not its own.
const outageTime = 2 * time.Second

func (s *server) healthz(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

// readyz asks only the store: a broker's outage is what the dashboard is for.
func (s *server) readyz(w http.ResponseWriter, r *http.Request) {
	if err := s.readStore(r.Context()); err != nil {
		s.Log.Error("not ready", "error", err)
		http.Error(w, "the database cannot be read", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *server) readStore(ctx context.Context) error {
	_, err := s.Store.NewestLetter(ctx)
	return err
}

// storeIsDown asks the store, since other networks fail with the same errors.
func (s *server) storeIsDown(ctx context.Context, err error) bool {
	if !store.IsOutage(err) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, outageTime)
	defer cancel()
	return s.readStore(ctx) != nil
}
