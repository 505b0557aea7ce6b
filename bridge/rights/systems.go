package rights

import (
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

// system is what each use of one kind of system needs. What is nil needs nothing.
type system struct {
	// list finds the names. look is the rest of Needs.Look, and replay what Needs.Replay has beside write.
	list, look, replay, watch need
	write, create             need
	// read is for a bridge's source, and recover for its destination after a crash. The name
	// of a family is the pattern of its members'.
	read, recover func(*Needs, config.Bridge)
}

var systems = map[connectors.Kind]system{
	connectors.Kafka: {
		look:   lookAtCluster,
		replay: func(n *Needs, a connectors.Address) { n.transact(a.Connection, "*") },
		write:  onTopic("Write", "DescribeConfigs"),
		create: onTopic("Create"),
		read:   readTopic, recover: recoverTopic,
	},
	connectors.Kinesis: {
		list:   anywhere("kinesis:ListStreams"),
		look:   all(pollStream, on("ListStreamConsumers")),
		write:  on("DescribeStreamSummary", "PutRecords"),
		create: on("CreateStream"),
		read:   readStream, recover: recoverStream,
	},
	connectors.SQS: {
		list:   anywhere("sqs:ListQueues"),
		look:   describeQueue,
		replay: all(consume, on("ListMessageMoveTasks")),
		write:  all(describeQueue, on("SendMessage")),
		create: createQueue,
		read:   func(n *Needs, b config.Bridge) { consume(n, b.From) },
	},
	connectors.SNS: {
		list:   anywhere("sns:ListTopics"),
		look:   all(followSubscription, anywhere("sns:ListSubscriptions")),
		watch:  watchTopic,
		write:  on("GetTopicAttributes", "Publish"),
		create: on("CreateTopic"),
		read:   readSubscription,
	},
	connectors.Lambda: {
		look:  anywhere("lambda:ListFunctions", "lambda:ListEventSourceMappings"),
		write: on("GetFunctionConfiguration", "InvokeFunction"),
	},
	connectors.Lake: {
		look:  readLake,
		write: all(readLake, writeLake),
		read:  func(n *Needs, b config.Bridge) { readLake(n, b.From) },
	},
}

var (
	pollStream         = on("DescribeStreamSummary", "ListShards", "GetShardIterator", "GetRecords")
	describeQueue      = on("GetQueueUrl", "GetQueueAttributes")
	createQueue        = on("CreateQueue")
	consume            = all(describeQueue, on("ReceiveMessage", "DeleteMessage", "ChangeMessageVisibility"), fetchPayloads)
	followSubscription = all(on("GetTopicAttributes", "ListSubscriptionsByTopic"), anywhere("sns:GetSubscriptionAttributes"))
)

// need adds what one use of an address takes.
type need func(*Needs, connectors.Address)

func (f need) add(n *Needs, a connectors.Address) {
	if f != nil {
		f(n, a)
	}
}

func all(needs ...need) need {
	return func(n *Needs, a connectors.Address) {
		for _, f := range needs {
			f(n, a)
		}
	}
}

func on(actions ...string) need {
	return func(n *Needs, a connectors.Address) { n.allow(a, actions...) }
}

func anywhere(actions ...string) need {
	return func(n *Needs, a connectors.Address) { n.anywhere(a.Connection, actions...) }
}

func onTopic(operations ...string) need {
	return func(n *Needs, a connectors.Address) { n.acl(a.Connection, topic, a.Name, operations...) }
}

func lookAtCluster(n *Needs, a connectors.Address) {
	n.acl(a.Connection, topic, a.Name, "Read", "DescribeConfigs")
	n.acl(a.Connection, group, "*", "Describe")
	n.acl(a.Connection, cluster, "", "Describe")
}

func readTopic(n *Needs, b config.Bridge) {
	n.acl(b.From.Connection, topic, b.From.Name, "Read")
	if !n.connections[b.From.Connection].ReadOnly {
		n.acl(b.From.Connection, group, connectors.ConsumerName(b.Name), "Read")
	}
}

func recoverTopic(n *Needs, b config.Bridge) {
	if transactional, _ := bridge.Recovery(b); transactional {
		n.transact(b.To.Connection, strings.TrimSuffix(b.Name+".", "*.")+"*")
	}
}

func (n *Needs) transact(connection, ids string) {
	n.acl(connection, topic, checkpointTopic, "Read", "Write", "Create")
	n.acl(connection, transaction, transactionalID+ids, "Write")
}

func readStream(n *Needs, b config.Bridge) {
	if !b.FanOut {
		pollStream(n, b.From)
		return
	}
	consumer := b.From
	consumer.Name += "/consumer/" + connectors.ConsumerName(b.Name) + ":*"
	n.allow(b.From, "DescribeStreamSummary", "ListShards", "RegisterStreamConsumer", "DeregisterStreamConsumer")
	n.allow(consumer, "DescribeStreamConsumer", "SubscribeToShard", "DeregisterStreamConsumer")
}

func recoverStream(n *Needs, b config.Bridge) {
	if _, readsBack := bridge.Recovery(b); readsBack {
		pollStream(n, b.To)
	}
}

func fetchPayloads(n *Needs, queue connectors.Address) {
	for _, bucket := range n.connections[queue.Connection].AWS.PayloadBuckets {
		// Without ListBucket, S3 reports a payload that is gone as one that is forbidden.
		n.s3(queue.Connection, bucket, "ListBucket")
		n.s3(queue.Connection, bucket+"/*", "GetObject")
	}
}

func readSubscription(n *Needs, b config.Bridge) {
	spec := connectors.SourceSpec{Name: b.From.Name, Bridge: b.Name, Queue: b.Queue}
	n.readThrough(b.From, spec.SubscribedQueue(), b.Queue == "")
}

func watchTopic(n *Needs, topic connectors.Address) {
	n.allow(n.readThrough(topic, "sluice-watch-*", true), "DeleteQueue")
	n.anywhere(topic.Connection, "sns:Unsubscribe")
}

// readThrough returns the queue, which Sluice makes and subscribes if it is its own.
func (n *Needs) readThrough(topic connectors.Address, name string, own bool) connectors.Address {
	queue := at(connectors.SQS, topic.Connection, name)
	followSubscription(n, topic)
	if consume(n, queue); own {
		n.allow(topic, "Subscribe")
		createQueue(n, queue)
	}
	return queue
}

func readLake(n *Needs, a connectors.Address) {
	if lake := n.connections[a.Connection].Lake; lake.Bucket != "" {
		n.s3(lake.AWS, lake.Bucket, "ListBucket")
		n.s3(lake.AWS, path.Join(lake.Bucket, lake.Prefix, a.Name, "*"), "GetObject")
	}
}

func writeLake(n *Needs, a connectors.Address) {
	if lake := n.connections[a.Connection].Lake; lake.Bucket != "" {
		folder := path.Join(lake.Bucket, lake.Prefix, a.Name)
		n.s3(lake.AWS, folder+"/*", "PutObject")
		n.s3(lake.AWS, folder+"/_staged/*", "DeleteObject")
		n.s3(lake.AWS, folder+"/_ids/*", "DeleteObject")
	}
}
