package codec

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/time/rate"

	"sluice/bridge/config"
	"sluice/codec/schema"
	"sluice/connectors"
	"sluice/dialer"
	"sluice/errkind"
)

const (
	registryTime = 5 * time.Second
	// latestFor is how long a subject's latest version is taken to stay so.
	latestFor = time.Minute
	// maxReply bounds a registry's reply, and maxReferences the schemas that one draws in.
	maxReply      = 8 << 20
	maxReferences = 200
	// Binary payloads can look framed, each with another id. These bound the look-ups
	// a second that find nothing, and their burst.
	missRate, missBurst = 50, 500
)

// ErrUnknownSchema matches a registry's answer that it has no such schema.
var ErrUnknownSchema = errors.New("unknown schema")

// ErrSpared matches a look-up that was not made, because too many have found nothing.
var ErrSpared = errors.New("the registry is spared")

// registry is a Confluent-compatible schema registry, read through caches.
type registry struct {
	title  string
	client *sr.Client
	misses *rate.Limiter

	schemas  cache[int, config.SchemaUse]
	versions cache[version, sr.SubjectSchema]
	members  cache[member, struct{}]
}

type (
	// version is one of a subject's. Number -1 is the latest.
	version struct {
		subject string
		number  int
	}
	member struct {
		subject string
		id      int
	}
)

func newRegistry(connection string, spec config.RegistrySpec) *registry {
	client := dialer.Client(registryTime)
	client.Transport = bounded{client.Transport}
	opts := []sr.ClientOpt{sr.URLs(spec.URL), sr.HTTPClient(client), sr.UserAgent("sluice")}
	if spec.Username != "" || spec.Password != "" {
		opts = append(opts, sr.BasicAuth(spec.Username, spec.Password))
	}
	r := &registry{title: "the schema registry of " + connection, misses: rate.NewLimiter(missRate, missBurst)}
	r.client, _ = sr.NewClient(opts...) // it fails only without a URL
	return r
}

// bounded cuts off a reply that is too long.
type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.RoundTripper.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxReply)
	}
	return resp, err
}

// classify takes only the registry's own "not found" for an answer about the schema.
// All else blocks, and quotes nothing of the reply.
func (r *registry) classify(err error, what string) error {
	reply, replied := errors.AsType[*sr.ResponseError](err)
	switch {
	case err == nil:
		return nil
	case !replied:
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = fmt.Errorf("%s is out of reach: %w", r.title, failed.Err)
		} else {
			err = fmt.Errorf("%s does not answer as a registry would: check its URL", r.title)
		}
	case reply.StatusCode == http.StatusNotFound && reply.ErrorCode >= 40401 && reply.ErrorCode <= 40403:
		r.misses.Allow()
		return errkind.Errorf(ErrUnknownSchema, "%s has no %s", r.title, what)
	case reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden:
		err = fmt.Errorf("%s refuses our credentials (HTTP %d): check the username and password under schema_registry", r.title, reply.StatusCode)
	case reply.StatusCode < http.StatusInternalServerError && reply.StatusCode != http.StatusTooManyRequests:
		err = fmt.Errorf("%s answers HTTP %d: check its URL", r.title, reply.StatusCode)
	default:
		err = fmt.Errorf("%s is failing (HTTP %d)", r.title, reply.StatusCode)
	}
	return connectors.Blocked(err)
}

func (r *registry) byID(ctx context.Context, id int) (config.SchemaUse, error) {
	return r.schemas.get(ctx, id, 0, func(ctx context.Context) (use config.SchemaUse, err error) {
		if r.misses.Tokens() < 1 {
			return use, connectors.Blocked(errkind.Errorf(ErrSpared, "%s was asked for too many schemas that it lacks, and is spared for a moment", r.title))
		}
		use.Title = fmt.Sprint("schema ", id)
		found, err := r.client.SchemaByID(ctx, id)
		if err != nil || found.Schema == "" {
			return use, r.classify(errors.Join(err, errOther), use.Title)
		}
		src := schema.Source{Kind: kinds[found.Type], File: schema.File{Name: use.Title, Text: found.Schema}}
		if err := r.gather(ctx, found.References, &src.Others); err != nil {
			return use, err
		}
		if use.Schema, err = schema.Compile(src); err != nil {
			r.misses.Allow()
			return use, fmt.Errorf("%s of %s is %w", use.Title, r.title, err)
		}
		return use, nil
	})
}

var kinds = map[sr.SchemaType]schema.Kind{sr.TypeAvro: schema.Avro, sr.TypeProtobuf: schema.Protobuf, sr.TypeJSON: schema.JSON}

// gather adds the schemas that are referred to, and theirs. They all come from this
// registry, whatever their names say.
func (r *registry) gather(ctx context.Context, references []sr.SchemaReference, files *[]schema.File) error {
	for _, ref := range references {
		if slices.ContainsFunc(*files, func(f schema.File) bool { return f.Name == ref.Name }) {
			continue
		}
		if len(*files) == maxReferences {
			return fmt.Errorf("a schema of %s refers to more than %d others", r.title, maxReferences)
		}
		found, err := r.version(ctx, version{ref.Subject, ref.Version})
		if err == nil {
			*files = append(*files, schema.File{Name: ref.Name, Text: found.Schema.Schema})
			err = r.gather(ctx, found.References, files)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *registry) version(ctx context.Context, v version) (sr.SubjectSchema, error) {
	what, keep := fmt.Sprintf("version %d of the subject %s", v.number, v.subject), time.Duration(0)
	if v.number < 0 {
		what, keep = "subject "+v.subject, latestFor
	}
	return r.versions.get(ctx, v, keep, func(ctx context.Context) (sr.SubjectSchema, error) {
		if v.number > 0 {
			ctx = sr.WithParams(ctx, sr.ShowDeleted)
		}
		found, err := r.client.SchemaByVersion(ctx, v.subject, v.number)
		return found, r.classify(err, what)
	})
}

// inSubject returns an error unless the schema is a version of the subject.
func (r *registry) inSubject(ctx context.Context, m member) error {
	_, err := r.members.get(ctx, m, 0, func(ctx context.Context) (none struct{}, err error) {
		versions, err := r.client.SchemaVersionsByID(sr.WithParams(ctx, sr.ShowDeleted), m.id)
		if err == nil && !slices.ContainsFunc(versions, func(v sr.SubjectVersion) bool { return v.Subject == m.subject }) {
			return none, &schema.Violation{Rule: "subject", Problem: fmt.Sprintf("has schema %d, which is no version of the subject %s", m.id, m.subject)}
		}
		return none, r.classify(err, fmt.Sprint("schema ", m.id))
	})
	return err
}
