// Package rights works out the least permissions that a job needs, as IAM policies and
// Kafka ACLs.
package rights

import (
	"fmt"
	"path"
	"strings"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/connectors"
)

// The names that Sluice gives to what it keeps in a Kafka cluster.
const (
	checkpointTopic = "_sluice_checkpoints"
	transactionalID = "sluice."
)

// Needs collects what some jobs need of some connections.
type Needs struct {
	connections config.Connections
	// grants and acls are by connection, in the order in which they were added.
	grants map[string][]grant
	acls   map[string][]acl
}

// New needs nothing yet.
func New(connections config.Connections) *Needs {
	return &Needs{connections: connections, grants: map[string][]grant{}, acls: map[string][]acl{}}
}

func at(kind connectors.Kind, connection, name string) connectors.Address {
	return connectors.Address{Kind: kind, Connection: connection, Name: name}
}

// Look adds listing, describing, reading logs and finding dead-letter queues, on the names
// that match a pattern. None of it changes anything.
func (n *Needs) Look(connection, pattern string) {
	switch c := n.connections[connection]; {
	case c.Kafka != nil:
		n.acl(connection, topic, pattern, "Read", "DescribeConfigs")
		n.acl(connection, group, "*", "Describe")
		n.acl(connection, cluster, "", "Describe")
	case c.Lake != nil:
		n.readLake(at(connectors.Lake, connection, pattern))
	default:
		n.anywhere(connection, "kinesis:ListStreams", "sqs:ListQueues", "sns:ListTopics", "sns:ListSubscriptions", "sns:GetSubscriptionAttributes",
			"lambda:ListFunctions", "lambda:ListEventSourceMappings")
		if c.AWS.CloudWatch {
			n.anywhere(connection, "cloudwatch:GetMetricData")
		}
		n.readStream(at(connectors.Kinesis, connection, pattern))
		n.allow(at(connectors.Kinesis, connection, pattern), "ListStreamConsumers")
		n.allow(at(connectors.SQS, connection, pattern), "GetQueueUrl", "GetQueueAttributes")
		n.allow(at(connectors.SNS, connection, pattern), "GetTopicAttributes", "ListSubscriptionsByTopic")
	}
}

// Replay adds Look, taking messages from queues, and sending to any address.
func (n *Needs) Replay(connection, pattern string) {
	n.Look(connection, pattern)
	switch c := n.connections[connection]; {
	case c.Kafka != nil:
		n.write(at(connectors.Kafka, connection, pattern))
		n.transact(connection, transactionalID+"*")
	case c.Lake != nil:
		n.write(at(connectors.Lake, connection, pattern))
	default:
		n.consume(at(connectors.SQS, connection, pattern))
		n.allow(at(connectors.SQS, connection, pattern), "ListMessageMoveTasks")
		for _, kind := range []connectors.Kind{connectors.Kinesis, connectors.SQS, connectors.SNS, connectors.Lambda} {
			n.write(at(kind, connection, pattern))
		}
	}
}

// Watch adds watching SNS topics through temporary queues.
func (n *Needs) Watch(connection, pattern string) {
	if n.connections[connection].AWS == nil {
		return
	}
	queue := at(connectors.SQS, connection, "sluice-watch-*")
	n.subscribe(at(connectors.SNS, connection, pattern), queue)
	n.allow(queue, "DeleteQueue")
	n.anywhere(connection, "sns:Unsubscribe")
}

// Bridge adds what a bridge needs to run, or a family and all that it may match.
func (n *Needs) Bridge(b config.Bridge) {
	own := b.Name
	if config.IsPattern(b.From.Name) {
		// A member's name may be cut short, for a hash.
		own = fmt.Sprintf("%.47s*", b.Name+"--")
		b.To.Name = strings.NewReplacer("{name}", b.From.Name, "{match}", "*").Replace(b.To.Name)
		n.list(b.From)
	}
	n.read(b, own)
	n.write(b.To)
	for _, outlet := range b.Outlets() {
		n.write(outlet)
	}
	switch transactional, readsBack := bridge.Recovery(b); {
	case b.To.Kind == connectors.Kafka && transactional:
		n.transact(b.To.Connection, transactionalID+strings.TrimSuffix(own+".", "*.")+"*")
	case b.To.Kind == connectors.Kinesis && readsBack:
		n.readStream(b.To)
	}
	if b.Offload.Bucket != "" {
		n.s3(b.To.Connection, path.Join(b.Offload.Bucket, b.Offload.Prefix, "*"), "PutObject")
	}
	if b.Create {
		n.create(b.To)
	}
}

// read takes the bridge's name, or the pattern of its members' names, as own.
func (n *Needs) read(b config.Bridge, own string) {
	switch from := b.From; {
	case from.Kind == connectors.Kafka:
		n.acl(from.Connection, topic, from.Name, "Read")
		if !n.connections[from.Connection].ReadOnly {
			n.acl(from.Connection, group, "sluice-"+own, "Read")
		}
	case b.FanOut:
		n.allow(from, "DescribeStreamSummary", "ListShards", "RegisterStreamConsumer", "DeregisterStreamConsumer")
		n.allow(at(from.Kind, from.Connection, from.Name+"/consumer/sluice-"+own+":*"), "DescribeStreamConsumer", "SubscribeToShard", "DeregisterStreamConsumer")
	case from.Kind == connectors.Kinesis:
		n.readStream(from)
	case from.Kind == connectors.Lake:
		n.readLake(from)
	case from.Kind == connectors.SQS:
		n.consume(from)
	case b.Queue != "":
		n.followSubscription(from, at(connectors.SQS, from.Connection, b.Queue))
	case from.FIFO():
		n.subscribe(from, at(connectors.SQS, from.Connection, "sluice-"+own+".fifo"))
	default:
		n.subscribe(from, at(connectors.SQS, from.Connection, "sluice-"+own))
	}
}

func (n *Needs) list(system connectors.Address) {
	if action, ok := map[connectors.Kind]string{connectors.Kinesis: "kinesis:ListStreams", connectors.SQS: "sqs:ListQueues", connectors.SNS: "sns:ListTopics"}[system.Kind]; ok {
		n.anywhere(system.Connection, action)
	}
}

func (n *Needs) readStream(a connectors.Address) {
	n.allow(a, "DescribeStreamSummary", "ListShards", "GetShardIterator", "GetRecords")
}

func (n *Needs) consume(queue connectors.Address) {
	n.allow(queue, "GetQueueUrl", "GetQueueAttributes", "ReceiveMessage", "DeleteMessage", "ChangeMessageVisibility")
	for _, bucket := range n.connections[queue.Connection].AWS.PayloadBuckets {
		// Without ListBucket, S3 reports a payload that is gone as one that is forbidden.
		n.s3(queue.Connection, bucket, "ListBucket")
		n.s3(queue.Connection, bucket+"/*", "GetObject")
	}
}

func (n *Needs) followSubscription(topic, queue connectors.Address) {
	n.allow(topic, "GetTopicAttributes", "ListSubscriptionsByTopic")
	n.anywhere(topic.Connection, "sns:GetSubscriptionAttributes")
	n.consume(queue)
}

func (n *Needs) subscribe(topic, queue connectors.Address) {
	n.followSubscription(topic, queue)
	n.allow(topic, "Subscribe")
	n.create(queue)
}

func (n *Needs) readLake(a connectors.Address) {
	if lake := n.connections[a.Connection].Lake; lake.Bucket != "" {
		n.s3(lake.AWS, lake.Bucket, "ListBucket")
		n.s3(lake.AWS, path.Join(lake.Bucket, lake.Prefix, a.Name, "*"), "GetObject")
	}
}

func (n *Needs) write(a connectors.Address) {
	switch a.Kind {
	case connectors.Kafka:
		n.acl(a.Connection, topic, a.Name, "Write", "DescribeConfigs")
	case connectors.Kinesis:
		n.allow(a, "DescribeStreamSummary", "PutRecords")
	case connectors.SQS:
		n.allow(a, "GetQueueUrl", "GetQueueAttributes", "SendMessage")
	case connectors.SNS:
		n.allow(a, "GetTopicAttributes", "Publish")
	case connectors.Lambda:
		n.allow(a, "GetFunctionConfiguration", "InvokeFunction")
	case connectors.Lake:
		n.readLake(a)
		if lake := n.connections[a.Connection].Lake; lake.Bucket != "" {
			folder := path.Join(lake.Bucket, lake.Prefix, a.Name)
			n.s3(lake.AWS, folder+"/*", "PutObject")
			n.s3(lake.AWS, folder+"/_staged/*", "DeleteObject")
			n.s3(lake.AWS, folder+"/_ids/*", "DeleteObject")
		}
	}
}

func (n *Needs) transact(connection, ids string) {
	n.acl(connection, topic, checkpointTopic, "Read", "Write", "Create")
	n.acl(connection, transaction, ids, "Write")
}

func (n *Needs) create(a connectors.Address) {
	switch a.Kind {
	case connectors.Kafka:
		n.acl(a.Connection, topic, a.Name, "Create")
	case connectors.Kinesis:
		n.allow(a, "CreateStream")
	case connectors.SQS:
		n.allow(a, "CreateQueue")
	case connectors.SNS:
		n.allow(a, "CreateTopic")
	}
}
