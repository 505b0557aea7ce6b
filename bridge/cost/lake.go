package cost

import (
	"fmt"
	"time"

	"sluice/connectors"
)

const (
	// A flush stages its records, commits them and publishes them, with a put each. One
	// more stores the ids that the bridge remembers, if it does.
	putsPerFlush = 3
	// A flush, a poll and the reading of a commit each take this many gets.
	getsPerStep = 2
	// flushBytes is about how much a bridge gathers before it flushes early.
	flushBytes = 8 << 20
	// compression is a guess for JSON events.
	compression = 5
	// lakePoll is how often a reader asks S3 for the next commit.
	lakePoll = time.Second

	// promptFlush is how long a FIFO queue's messages wait for a flush.
	promptFlush = time.Second

	aboutFolder = "A lake in a folder costs only its disk, which is not counted."
)

func (b *bill) readLake(e End) {
	if !e.InS3 {
		b.assume(aboutFolder)
		return
	}
	b.charge(e, "Polls and reads", S3Get, getsPerStep*(float64(Month/lakePoll)+b.flushes(e)))
}

func (b *bill) writeLake(e End) {
	if !e.InS3 {
		b.assume(aboutFolder)
		return
	}
	b.assume(fmt.Sprintf("Records compress %d to 1. A lake keeps them for ever, so its storage grows by as much each month.", compression))
	if b.route.From.FIFO() {
		b.assume("A FIFO source gives no more of a group until it is delivered, so the lake is written up to once a second.")
		e.FlushEvery = promptFlush
	}
	puts := float64(putsPerFlush)
	if b.route.Dedup || b.route.From.Kind.Traits().Lane == connectors.QueueLane {
		puts++
	}
	b.charge(e, "Puts", S3Put, puts*b.flushes(e))
	b.charge(e, "Gets", S3Get, getsPerStep*b.flushes(e))
	b.charge(e, "A month's records stored", S3Stored, e.monthly()*b.route.Size/compression/awsGB)
}

// flushes is how many commits a month's records make.
func (b *bill) flushes(e End) float64 {
	return min(e.monthly(), max(float64(Month)/float64(max(e.FlushEvery, time.Second)), e.monthly()*b.route.Size/flushBytes))
}
