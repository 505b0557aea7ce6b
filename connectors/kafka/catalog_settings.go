package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/connectors"
)

const topicsPerRequest = 2500

var (
	retentionSettings = []string{"cleanup.policy", "retention.ms"}
	// shownSettings are given for every topic, and others only where it overrides them.
	shownSettings = []string{"cleanup.policy", "retention.ms", "retention.bytes", "max.message.bytes", "min.insync.replicas", "message.timestamp.type"}
)

// slowFacts are those that change slowly, and cost more to learn than offsets do.
type slowFacts struct {
	topics   map[string]topicFacts
	sizesErr error
}

type topicFacts struct {
	settings []connectors.Setting
	// err says why there are no settings.
	err error
	// sizes are those of each partition's largest replica, from when the topic held records.
	sizes   map[int32]int64
	records int64
}

// slowFacts has an entry for each of the topics, with the named settings or else all.
func (c *Connector) slowFacts(ctx context.Context, topics []*layout, settings []string) slowFacts {
	facts := slowFacts{topics: make(map[string]topicFacts, len(topics))}
	for some := range slices.Chunk(topics, topicsPerRequest) {
		c.readSettings(ctx, some, settings, facts.topics)
	}
	facts.sizesErr = c.readSizes(ctx, topics, len(topics) > 1, facts.topics)
	return facts
}

// resize reads again the sizes of the topics whose records have more than doubled or halved,
// so that a topic which was just filled or emptied is not listed with its former size.
func (c *Connector) resize(ctx context.Context, topics []*layout, facts *slowFacts) {
	changed := slices.DeleteFunc(slices.Clone(topics), func(t *layout) bool {
		was, now := facts.topics[t.name].records, t.records()
		return max(was, now) <= 2*min(was, now)
	})
	if len(changed) > 0 && facts.sizesErr == nil {
		facts.sizesErr = c.readSizes(ctx, changed, false, facts.topics)
	}
}

func (c *Connector) readSettings(ctx context.Context, topics []*layout, names []string, into map[string]topicFacts) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, t := range topics {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.name, ConfigNames: names})
	}
	resp, err := req.RequestWith(ctx, c.client)
	for _, t := range topics {
		into[t.name] = topicFacts{err: classify(err, t.name, "DescribeConfigs")}
	}
	if err != nil {
		return
	}
	for _, r := range resp.Resources {
		facts := topicFacts{err: classify(kerr.ErrorForCode(r.ErrorCode), r.ResourceName, "DescribeConfigs")}
		for _, s := range r.Configs {
			if s.Value != nil && !s.IsSensitive && (s.Source == kmsg.ConfigSourceDynamicTopicConfig || slices.Contains(shownSettings, s.Name)) {
				facts.settings = append(facts.settings, connectors.Setting{Name: s.Name, Value: *s.Value})
			}
		}
		slices.SortFunc(facts.settings, func(a, b connectors.Setting) int { return cmp.Compare(a.Name, b.Name) })
		into[r.ResourceName] = facts
	}
}

// readSizes replaces the topics' sizes. With all, it asks for every partition in place of naming theirs.
func (c *Connector) readSizes(ctx context.Context, topics []*layout, all bool, into map[string]topicFacts) error {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	var only kadm.TopicsSet // nil asks for all
	for _, t := range topics {
		facts := into[t.name]
		facts.sizes, facts.records = nil, t.records()
		into[t.name] = facts
	}
	if !all {
		for _, p := range partitionsOf(topics) {
			only.Add(p.topic.name, p.number)
		}
	}
	brokers, err := c.admin.DescribeAllLogDirs(ctx, only)
	if isDenied(err) {
		return connectors.Blocked(errors.New("not allowed: grant Describe on the cluster"))
	}
	for _, dirs := range brokers {
		dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
			facts, listed := into[p.Topic]
			if !listed {
				return
			}
			if facts.sizes == nil {
				facts.sizes = map[int32]int64{}
				into[p.Topic] = facts
			}
			facts.sizes[p.Partition] = max(facts.sizes[p.Partition], p.Size)
		})
	}
	if err != nil {
		return fmt.Errorf("read the partitions' sizes: %w", classify(err, "*", "Describe"))
	}
	return nil
}

func (f topicFacts) setting(name string) string {
	if i := slices.IndexFunc(f.settings, func(s connectors.Setting) bool { return s.Name == name }); i >= 0 {
		return f.settings[i].Value
	}
	return ""
}

// retention is by age. A limit on size can end a record sooner.
func (f topicFacts) retention() (_ time.Duration, forever bool) {
	if policy := f.setting("cleanup.policy"); policy != "" && !strings.Contains(policy, "delete") {
		return 0, true
	}
	millis, _ := strconv.ParseInt(f.setting("retention.ms"), 10, 64) // An absent one is unknown, which is 0.
	if millis < 0 || millis > math.MaxInt64/int64(time.Millisecond) {
		return 0, true
	}
	return time.Duration(millis) * time.Millisecond, false
}
