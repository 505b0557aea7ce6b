package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"sluice/timetext"
	"sluice/web"
)

// minAdminToken is the least length of an admin token that other machines can try to guess.
const minAdminToken = 16

type publicURLFlag struct {
	PublicURL string `name:"public-url" env:"SLUICE_PUBLIC_URL" placeholder:"URL" group:"Serving" help:"Where people reach Sluice, such as https://ops.example.com/sluice. It gives the host that is served, the base path and the links in alerts, and https makes cookies secure."`
}

var validBase = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

// public has no slash at the end, and is empty if the flag is.
func (f publicURLFlag) public() (string, error) {
	if f.PublicURL == "" {
		return "", nil
	}
	u, err := url.Parse(strings.TrimRight(f.PublicURL, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(f.PublicURL, "@?#%") || !validBase.MatchString(u.Path) {
		return "", errors.New("--public-url is not a URL such as https://ops.example.com/sluice, with no user or query, and a plain path")
	}
	// As a browser writes its Origin.
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return u.String(), nil
}

// frontFlags say how people reach a server.
type frontFlags struct {
	publicURLFlag
	AllowHost       []string `env:"SLUICE_ALLOW_HOST" placeholder:"NAME" group:"Serving" help:"Answer at this host name too, such as a Kubernetes service's. localhost and IP addresses are always served."`
	TrustedProxy    []string `env:"SLUICE_TRUSTED_PROXY" placeholder:"CIDR" group:"Serving" help:"Believe X-Forwarded-For from these addresses, for the audit log and the limit on wrong passwords."`
	TLSCert         string   `name:"tls-cert" env:"SLUICE_TLS_CERT" placeholder:"FILE" group:"Serving" help:"Serve HTTPS with this PEM certificate chain. A renewed one is picked up within a minute."`
	TLSKey          string   `name:"tls-key" env:"SLUICE_TLS_KEY" placeholder:"FILE" group:"Serving" help:"The certificate's PEM key."`
	SessionLifetime string   `default:"24h" env:"SLUICE_SESSION_LIFETIME" group:"Serving" help:"How long a sign-in lasts."`
	OIDCLifetime    string   `name:"oidc-lifetime" default:"1h" env:"SLUICE_OIDC_LIFETIME" group:"Single sign-on" help:"How long after a single sign-on the session and API tokens of its user work."`
}

// front is the handler's options but for the node, and what the server needs beside them.
type front struct {
	web.Options
	public string
	// tls is nil for plain HTTP.
	tls                    *tls.Config
	sessions, oidcLifetime time.Duration
}

func (f frontFlags) front(listen *net.TCPAddr) (out front, err error) {
	if out.public, err = f.public(); err != nil {
		return out, err
	}
	out.Token, out.Hosts = strings.TrimSpace(os.Getenv("SLUICE_ADMIN_TOKEN")), f.AllowHost
	if reachable := !listen.IP.IsLoopback() || out.public != "" || len(out.Hosts) > 0; reachable && out.Token != "" && len(out.Token) < minAdminToken {
		return out, fmt.Errorf("SLUICE_ADMIN_TOKEN could be guessed from another machine: give it %d characters or more, as from openssl rand -hex 24", minAdminToken)
	}
	if out.sessions, err = timetext.Duration(f.SessionLifetime); err != nil || out.sessions < time.Minute {
		return out, errors.New("--session-lifetime must be a minute or more, written as in 12h or 7d")
	}
	if out.oidcLifetime, err = timetext.Duration(f.OIDCLifetime); err != nil || out.oidcLifetime < time.Minute {
		return out, errors.New("--oidc-lifetime must be a minute or more, written as in 15m or 8h")
	}
	if strings.ContainsAny(strings.Join(out.Hosts, ""), ":/*") {
		return out, errors.New("--allow-host takes a name such as sluice.ops.svc, with no scheme, port or *")
	}
	for _, text := range f.TrustedProxy {
		if ip, err := netip.ParseAddr(text); err == nil {
			text = netip.PrefixFrom(ip, ip.BitLen()).String()
		}
		proxy, err := netip.ParsePrefix(text)
		if err != nil {
			return out, fmt.Errorf("--trusted-proxy %q is not an address, or a range such as 10.0.0.0/8", text)
		}
		out.Proxies = append(out.Proxies, proxy)
	}
	out.tls, err = f.tlsConfig(out.public)
	return out, err
}

func (f frontFlags) tlsConfig(public string) (*tls.Config, error) {
	switch {
	case f.TLSCert == "" && f.TLSKey == "":
		return nil, nil
	case f.TLSCert == "" || f.TLSKey == "":
		return nil, errors.New("--tls-cert and --tls-key go together")
	case strings.HasPrefix(public, "http:"):
		return nil, errors.New("--public-url must begin with https, since --tls-cert is set")
	}
	pair := &keyPair{cert: f.TLSCert, key: f.TLSKey}
	if err := pair.load(); err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{GetCertificate: pair.current}, nil
}

// keyPair follows its files, so that a renewal needs no restart.
type keyPair struct {
	cert, key string

	mu     sync.Mutex
	loaded *tls.Certificate
	tried  time.Time
}

func (p *keyPair) load() error {
	p.tried = time.Now()
	pair, err := tls.LoadX509KeyPair(p.cert, p.key)
	if err == nil {
		p.loaded = &pair
	}
	return err
}

func (p *keyPair) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.tried) > time.Minute {
		if err := p.load(); err != nil {
			slog.Warn("the TLS certificate was not read again, so the last one stays", "error", err)
		}
	}
	return p.loaded, nil
}
