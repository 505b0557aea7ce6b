package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"sluice/connectors"
	"sluice/store"
)

// pointers returns the records of a letter that are pointers to S3, and must be followed
// before they are sent. One that goes back to a queue, a topic or a function with no edit
// and no rule stays a pointer, as its consumer expects.
func (k *maker) pointers(l *store.DeadLetter) (all []*connectors.Record) {
	holder, edited := k.holder().Kind, k.request.Edited
	asItWas := k.verbatim() && !k.To.Kind.Traits().Log && k.edit == nil && k.rules == nil
	if holder == "" || holder.Traits().Log || asItWas || k.request.Action != Replay || edited != nil && !edited.IsPointer() {
		return nil
	}
	if len(l.Parts) == 0 && l.Record.IsPointer() {
		all = append(all, &l.Record)
	}
	for i := range l.Parts {
		if p := &l.Parts[i]; p.Lane == connectors.QueueLane && p.IsPointer() {
			all = append(all, &p.Record)
		}
	}
	return all
}

// holder is where the letters' messages were read.
func (k *maker) holder() connectors.Address { return cmp.Or(k.Queue, k.Origin) }

// firstToFollow returns the index of the first letter with a pointer to follow, or -1.
// Such letters are sent one at a time, since the store cannot tell their sizes.
func (k *maker) firstToFollow(letters []store.DeadLetter) int {
	for i := range letters {
		if len(k.pointers(&letters[i])) > 0 {
			return i
		}
	}
	return -1
}

// follow puts the payloads in place of a letter's pointers, or else makes the letter
// unsendable. Its error is one to wait out.
func (k *maker) follow(ctx context.Context, dir connectors.Directory, l *store.DeadLetter) error {
	for _, pointer := range k.pointers(l) {
		whole, err := k.resolve(ctx, dir, pointer)
		if connectors.ClassOf(err) == connectors.ClassReject {
			l.Unsendable = err.Error()
			break
		}
		if err != nil {
			return err
		}
		*pointer = whole
	}
	return nil
}

var errEditedPointer = connectors.Reject(connectors.CauseInvalid, errors.New(
	"the edited record is still a pointer to S3, which would arrive in place of its payload: replay the letter as it is, or edit it with an expression"))

func (k *maker) resolve(ctx context.Context, dir connectors.Directory, pointer *connectors.Record) (connectors.Record, error) {
	if k.request.Edited != nil {
		return connectors.Record{}, errEditedPointer
	}
	c, err := dir.Connector(k.holder())
	if err != nil {
		return connectors.Record{}, err
	}
	resolver, ok := c.(connectors.Resolver)
	if !ok {
		return connectors.Record{}, connectors.Blocked(fmt.Errorf("%s cannot fetch large payloads", k.holder()))
	}
	return resolver.Resolve(ctx, pointer, !k.Queue.IsZero())
}
