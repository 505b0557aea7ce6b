package cost

import (
	"fmt"
	"math"
	"time"

	"sluice/connectors"
)

const (
	kib = 1 << 10
	// AWS counts a GB in powers of two, and the Kafka prices are for powers of ten.
	awsGB   = 1 << 30
	kafkaGB = 1e9

	// requestChunk is how much of a request SQS and SNS bill as one, and payloadUnit how
	// much of a record Kinesis does.
	requestChunk = 64 * kib
	payloadUnit  = 25 * kib
	maxBatch     = 10
	sqsBatch     = 1024 * kib
	snsBatch     = 256 * kib

	// A source's poll waits busyPoll, or idlePoll once it has had nothing for idleAfter.
	busyPoll  = time.Second
	idlePoll  = 20 * time.Second
	idleAfter = time.Minute
)

func (e End) monthly() float64 { return e.Rate * Month.Seconds() }

// choose returns the second item for a FIFO queue or topic.
func (e End) choose(standard, fifo Item) Item {
	if e.FIFO() {
		return fifo
	}
	return standard
}

// parcels is a month's requests or Kinesis records, and the mean bytes in one.
type parcels struct{ count, size float64 }

// chunks counts each parcel as the whole pieces of a size that it needs.
func (p parcels) chunks(size float64) float64 { return p.count * max(math.Ceil(p.size/size), 1) }

// parcels packs an end's records into parcels of at most so many records and bytes.
func (b *bill) parcels(e End, records, bytes float64) parcels {
	each, size := 1.0, b.route.Size
	if u := e.Usage; u.Records > 0 && u.Parcels > 0 {
		each, size = float64(u.Records)/float64(u.Parcels), float64(u.Bytes)/float64(u.Records)
		b.assume(fmt.Sprintf("As measured at %s: %.1f records go together, of %.0f bytes each as they are billed.", e.Name, each, size))
	} else if e.Rate > 0 {
		b.assume(fmt.Sprintf("Nothing was measured at %s since Sluice started, so each record is taken to go alone.", e.Name))
	}
	each = b.pack(each, min(records, bytes/max(size, 1)))
	return parcels{e.monthly() / each, each * size}
}

const aboutKafka = "Kafka is priced as Confluent Cloud, with records uncompressed, and one copy kept for the month. For a cluster of your own, set the kafka prices."

// tariffs say how reading and writing each kind of system is charged.
var tariffs = map[connectors.Kind]struct{ read, write func(*bill, End) }{
	connectors.Kafka:   {(*bill).readKafka, (*bill).writeKafka},
	connectors.Kinesis: {(*bill).readStream, (*bill).writeStream},
	connectors.SQS:     {(*bill).readQueue, (*bill).writeQueue},
	connectors.SNS:     {(*bill).readQueue, (*bill).writeTopic},
	connectors.Lake:    {(*bill).readLake, (*bill).writeLake},
}

func (b *bill) readKafka(e End) {
	b.assume(aboutKafka)
	b.charge(e, "Data read", KafkaOut, e.monthly()*b.route.Size/kafkaGB)
}

func (b *bill) writeKafka(e End) {
	b.assume(aboutKafka)
	b.charge(e, "Data written", KafkaIn, e.monthly()*b.route.Size/kafkaGB)
	b.charge(e, "Data stored", KafkaStored, e.monthly()*b.route.Size/kafkaGB)
}

// shardHours takes a stream whose shards are not known to have one.
func (b *bill) shardHours(e End) float64 {
	if e.Shards == 0 {
		b.assume(fmt.Sprintf("The shards of %s are not known yet, so one is counted.", e.Name))
	}
	return float64(max(e.Shards, 1)) * Month.Hours()
}

func (b *bill) readStream(e End) {
	b.assume("The source stream's own hours, and what is written to it, are left to its producer.")
	data := e.monthly() * b.route.Size / awsGB
	switch fanOut := b.route.FanOut; {
	case fanOut && e.OnDemand:
		b.charge(e, "Data read by fan-out", OnDemandFan, data)
	case fanOut:
		b.charge(e, "Fan-out shard hours", FanOutShard, b.shardHours(e))
		b.charge(e, "Data read by fan-out", FanOutData, data)
	case e.OnDemand:
		b.charge(e, "Data read", OnDemandOut, data)
	}
}

func (b *bill) writeStream(e End) {
	b.assume("The destination stream's hours all count, even if others write to it too, at 24 hours' retention.")
	records := b.parcels(e, math.Inf(1), payloadUnit)
	if e.OnDemand {
		b.charge(e, "Stream hours", OnDemand, Month.Hours())
		b.charge(e, "Data written, in whole KB a record", OnDemandIn, records.chunks(kib)*kib/awsGB)
		return
	}
	b.charge(e, "Shard hours", Shard, b.shardHours(e))
	b.charge(e, "Payload units of 25 KB", PayloadUnits, records.chunks(payloadUnit))
}

// readQueue serves a topic too, which is read through a queue of its own kind.
func (b *bill) readQueue(e End) {
	item, replies := e.choose(SQS, SQSFIFO), b.parcels(e, maxBatch, sqsBatch)
	polls := min(float64(Month/busyPoll), float64(Month/idlePoll)+replies.count*float64(idleAfter/busyPoll))
	b.charge(e, "Queue receives", item, replies.chunks(requestChunk))
	b.charge(e, "Queue deletes", item, replies.count)
	b.charge(e, "Empty polls of the queue", item, polls-replies.count)
	objects, _ := e.objects()
	b.charge(e, "Large payloads fetched from S3", S3Get, objects)
}

func (b *bill) writeQueue(e End) {
	b.charge(e, "Sends", e.choose(SQS, SQSFIFO), b.parcels(e, maxBatch, sqsBatch).chunks(requestChunk))
	b.offload(e)
}

func (b *bill) writeTopic(e End) {
	b.assume("Delivery to the topic's subscribers is not counted.")
	requests := b.parcels(e, maxBatch, snsBatch)
	if e.FIFO() {
		b.charge(e, "Publishes", SNSFIFO, requests.count)
		b.charge(e, "Data published, at least 1 KB a message", SNSFIFOData, max(requests.count*requests.size, e.monthly()*kib)/awsGB)
	} else {
		b.charge(e, "Publishes", SNS, requests.chunks(requestChunk))
	}
	b.offload(e)
}

// objects is a month's large payloads, and their bytes.
func (e End) objects() (count, bytes float64) {
	if e.Usage.Records == 0 {
		return 0, 0
	}
	scale := e.monthly() / float64(e.Usage.Records)
	return scale * float64(e.Usage.Objects), scale * float64(e.Usage.ObjectBytes)
}

func (b *bill) offload(e End) {
	if count, bytes := e.objects(); count > 0 {
		b.assume("A lifecycle rule deletes large payloads after a month. Without one, their storage grows by as much each month.")
		b.charge(e, "Large payloads put in S3", S3Put, count)
		b.charge(e, "Large payloads stored", S3Stored, bytes/awsGB)
	}
}
