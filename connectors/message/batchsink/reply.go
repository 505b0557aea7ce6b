package batchsink

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"sluice/connectors/awsconn"
)

var entryIDs = [MaxEntries]string{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"}

// EntryID is the id of the entry at a position in a batch call.
func EntryID(i int) *string { return &entryIDs[i] }

// IfSet leaves an empty field out of an entry.
func IfSet(field *string) *string {
	if *field == "" {
		return nil
	}
	return field
}

// Position undoes EntryID, for a call of n entries.
func Position(id *string, n int) (i int, ok bool) {
	if id == nil || len(*id) != 1 {
		return 0, false
	}
	i = int((*id)[0] - '0')
	return i, i < n
}

// Reply holds what the service said of each message. The outcome of one that it
// did not mention is unknown.
type Reply [MaxEntries]outcome

type outcome struct {
	taken bool
	err   error
	// serviceFault is set if the service took the blame for err.
	serviceFault bool
	// wholeCall is set if err failed a call that held only this message.
	wholeCall bool
}

// Taken notes that the entry with this id succeeded.
func (r *Reply) Taken(id *string) {
	if i, ok := Position(id, len(r)); ok {
		r[i] = outcome{taken: true}
	}
}

// Failed notes that the entry with this id failed.
func (r *Reply) Failed(id, code, text *string, senderFault bool) {
	if i, ok := Position(id, len(r)); ok {
		r[i] = outcome{err: awsconn.EntryError(aws.ToString(code), aws.ToString(text)), serviceFault: !senderFault}
	}
}

func (r *Reply) anyTaken() bool {
	return slices.ContainsFunc(r[:], func(o outcome) bool { return o.taken })
}
