package config

import (
	"cmp"
	"errors"
	"sluice/timetext"
	"strings"
	"time"
)

// LakeSpec is the part of a ConnectionSpec that places a lake.
type LakeSpec struct {
	Path   string `json:"path,omitempty" for:"lake" doc:"The lake's folder on this machine."`
	AWS    string `json:"aws,omitempty" for:"lake" doc:"The connection that reaches the lake's bucket."`
	Bucket string `json:"bucket,omitempty" for:"lake" doc:"The lake's S3 bucket, in place of path."`
	Prefix string `json:"prefix,omitempty" for:"lake" doc:"The lake's folder in its bucket."`

	FlushEvery string `json:"flush_every,omitempty" for:"lake" doc:"How often a slow bridge writes to the lake: 1m by default. A busy one writes whenever it has enough."`
}

// Lake is a folder of archives: an absolute Path, or a Prefix in a Bucket that the
// connection AWS reaches.
type Lake struct {
	Path, AWS, Bucket, Prefix string
	FlushEvery                time.Duration
}

func (s LakeSpec) lake(origin Origin) (*Lake, error) {
	lake, err := s.place(origin)
	if err != nil {
		return nil, err
	}
	lake.FlushEvery, err = timetext.Duration(cmp.Or(s.FlushEvery, "1m"))
	if err == nil && (lake.FlushEvery < 100*time.Millisecond || lake.FlushEvery > time.Hour) {
		err = errors.New("must be between 100ms and 1h")
	}
	return lake, at(err, "flush_every")
}

func (s LakeSpec) place(origin Origin) (*Lake, error) {
	switch {
	case strings.Contains(s.Path, "://"):
		return nil, faultf("path", "is a folder on this machine: for S3, give aws, bucket and prefix")
	case s.Path != "" && s.AWS+s.Bucket+s.Prefix != "":
		return nil, faultf("path", "is a folder on this machine, and aws, bucket and prefix are for S3: remove one or the other")
	case s.Path != "":
		path, err := origin.folder(s.Path)
		return &Lake{Path: path}, at(err, "path")
	case s.Bucket == "":
		return nil, errors.New("a lake needs a path, or a bucket on an aws connection")
	case s.AWS == "":
		return nil, need("aws", s.AWS, "name the connection that reaches the bucket")
	}
	return &Lake{AWS: s.AWS, Bucket: s.Bucket, Prefix: strings.Trim(s.Prefix, "/")}, at(checkBucket(s.Bucket), "bucket")
}
