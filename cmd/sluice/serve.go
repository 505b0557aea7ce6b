package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"sluice/bridge/config"
	"sluice/bridge/inbox"
	"sluice/bridge/memory"
	"sluice/store"
	"sluice/timetext"
)

// usualConfig is what the docs call the config file.
const usualConfig = "sluice.yaml"

type serveCommand struct {
	settingsFlags
	DB string `default:"sluice.db" env:"SLUICE_DB" help:"The SQLite file, or the postgres:// URL that several nodes share."`
	listenFlag
	frontFlags
	oidcFlags
	LogFormat          string `default:"text" enum:"text,json" env:"SLUICE_LOG_FORMAT" help:"The form of the log on standard error: text or json."`
	KeepResolved       string `default:"${keep}" env:"SLUICE_KEEP_RESOLVED" help:"How long replayed and discarded dead letters are kept, and so how long a discard can be undone."`
	MaxDeadLetters     int64  `default:"${letters}" env:"SLUICE_MAX_DEAD_LETTERS" help:"The most unresolved dead letters. At the limit, a bridge that has another stops."`
	MaxDeadLetterBytes string `default:"${bytes}" env:"SLUICE_MAX_DEAD_LETTER_BYTES" help:"The most that unresolved dead letters may take up."`
}

func storeDefaults() kong.Vars {
	return kong.Vars{
		"keep":    fmt.Sprintf("%.0fd", inbox.DefaultRetention.Hours()/24),
		"letters": fmt.Sprint(store.DefaultLimits.Letters), "bytes": fmt.Sprintf("%dGiB", store.DefaultLimits.Bytes>>30),
	}
}

func (c *serveCommand) limits() (time.Duration, store.Limits, error) {
	keep, err := timetext.Duration(c.KeepResolved)
	if err != nil || keep < time.Minute {
		return 0, store.Limits{}, errors.New("--keep-resolved must be a minute or more, written as in 12h or 7d")
	}
	size, err := humanize.ParseBytes(c.MaxDeadLetterBytes)
	if err != nil || size < 1<<20 || size > math.MaxInt64 {
		return 0, store.Limits{}, errors.New("--max-dead-letter-bytes must be 1MiB or more, written as in 500MB or 20GiB")
	}
	if c.MaxDeadLetters < 1 {
		return 0, store.Limits{}, errors.New("--max-dead-letters must be 1 or more")
	}
	return keep, store.Limits{Letters: c.MaxDeadLetters, Bytes: int64(size)}, nil
}

func (c *serveCommand) Run(ctx context.Context) (err error) {
	g := gateway{db: c.DB, alongside: c.reloadOnHangup(), jsonLog: c.LogFormat == "json"}
	if g.retention, g.limits, err = c.limits(); err != nil {
		return err
	}
	if err := c.checkVolume(c.DB); err != nil {
		return err
	}
	if g.file, err = c.read(); err != nil {
		return err
	}
	if g.secrets, err = c.secrets(c.DB); err != nil {
		return err
	}
	address, err := c.address()
	if err != nil {
		return err
	}
	if g.front, err = c.front(address); err != nil {
		return err
	}
	if g.front.OIDC, err = c.provider(); err != nil {
		return err
	}
	if g.listener, err = listen(address); err != nil {
		return err
	}
	g.ready = func(url string, settings *config.File) error {
		if _, err := os.Stat(usualConfig); err == nil && c.Config == "" && len(settings.Connections) == 0 {
			slog.Warn(usualConfig + " is here, and is read only with --config " + usualConfig)
		}
		_, err := fmt.Printf("Sluice is running %s at %s\n", counted(int64(len(settings.Defined())), "bridge"), url)
		return err
	}
	go memory.Govern(ctx)
	return g.run(ctx)
}
